"""Files as Windows opens them. Python's own calls have no positional read there, and would keep
everybody from renaming or deleting a file for as long as a dataset has it open."""

from __future__ import annotations

import ctypes
import sys
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR, LPVOID
from typing import Any

assert sys.platform == "win32"

_READ = 0x80000000
_SHARE_ALL = 7  # reading, writing and deleting
_OPEN_EXISTING = 3
_OVERLAPPED = 0x40000000
_END_OF_FILE, _PENDING = 38, 997
_LARGEST_READ = 1 << 30


class _Request(ctypes.Structure):
    """An OVERLAPPED."""

    _fields_ = (
        ("internal", LPVOID * 2),
        ("offset_low", DWORD),
        ("offset_high", DWORD),
        ("event", HANDLE),
    )


def _declared(name: str, result: Any, *arguments: Any) -> Any:
    prototype = ctypes.WINFUNCTYPE(result, *arguments, use_last_error=True)
    return prototype((name, ctypes.windll.kernel32))


_create_file = _declared(
    "CreateFileW", ctypes.c_ssize_t, LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE
)
_create_event = _declared("CreateEventW", HANDLE, LPVOID, BOOL, BOOL, LPCWSTR)
_read_file = _declared("ReadFile", BOOL, HANDLE, LPVOID, DWORD, LPVOID, LPVOID)
_await_read = _declared("GetOverlappedResult", BOOL, HANDLE, LPVOID, LPVOID, BOOL)
_close = _declared("CloseHandle", BOOL, HANDLE)


def _last_error(path: str | None = None) -> OSError:
    code = ctypes.get_last_error()
    return OSError(None, ctypes.FormatError(code).rstrip(" .\r\n"), path, code)


class OpenFile:
    """Overlapped, or Windows would let only one thread at a time read it."""

    handle = -1  # if opening fails

    def __init__(self, path: str) -> None:
        self.handle = _create_file(path, _READ, _SHARE_ALL, None, _OPEN_EXISTING, _OVERLAPPED, None)
        if self.handle < 0:
            raise _last_error(path)

    def close(self, close: Any = _close) -> None:  # the module may be gone at exit
        handle, self.handle = self.handle, -1
        if handle >= 0:
            close(handle)

    __del__ = close

    def read(self, offset: int, size: int) -> bytes:
        data, count = ctypes.create_string_buffer(min(int(size), _LARGEST_READ)), DWORD()
        request = _Request(offset_low=int(offset) & 0xFFFFFFFF, offset_high=int(offset) >> 32)
        request.event = _create_event(None, True, False, None)
        if not request.event:
            raise _last_error()
        begun = True
        try:
            if not _read_file(self.handle, data, len(data), None, ctypes.byref(request)):
                begun = ctypes.get_last_error() == _PENDING
        finally:  # until the read has ended, Windows writes to `data` and `request`
            read = begun and _await_read(
                self.handle, ctypes.byref(request), ctypes.byref(count), True
            )
            error = None if read or ctypes.get_last_error() == _END_OF_FILE else _last_error()
            _close(request.event)
        if error:
            raise error
        return ctypes.string_at(data, count.value)

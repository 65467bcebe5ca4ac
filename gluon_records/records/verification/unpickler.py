"""An unpickler that rebuilds only lists, booleans, bytes and uint8 arrays, by stand-ins of ours."""

from __future__ import annotations

import io
import pickle
import struct
from typing import Any, Callable, ClassVar, NamedTuple, NoReturn

from ...storage.interface import StoredFile

_ADMITTED = "only lists, booleans, bytes and uint8 arrays are read"
_REFUSED_OPCODES = {
    "a dict": pickle.DICT + pickle.EMPTY_DICT,
    "a set": pickle.EMPTY_SET + pickle.FROZENSET,
    "a float": pickle.FLOAT + pickle.BINFLOAT,
    "an extension code": pickle.EXT1 + pickle.EXT2 + pickle.EXT4,
}
_DAMAGE = (
    *(pickle.UnpicklingError, EOFError, struct.error),
    *(LookupError, ValueError, TypeError, AttributeError),
)


class Refused(Exception):
    """The message completes a sentence that starts with the file's name."""


class Bytes(NamedTuple):
    """Old protocols store bytes as the text that they spell in Latin-1. It is not copied yet."""

    stored: bytes | str

    def __bytes__(self) -> bytes:
        try:
            return self.stored if isinstance(self.stored, bytes) else self.stored.encode("latin1")
        except UnicodeError:
            raise Refused("is damaged: one of its strings of bytes is garbled") from None


def as_bytes(value: Any) -> Bytes | None:
    return value if isinstance(value, Bytes) else Bytes(value) if type(value) is bytes else None


def _word(value: Any) -> str:
    """Python 2's strings are read as bytes."""
    return str.lower(value.decode() if isinstance(value, bytes) else value)


class _DType:
    def __init__(self, code: Any, *_: Any) -> None:
        if (word := _word(code)) not in ("u1", "b1"):
            raise Refused(f"holds NumPy values of the type {word!r:.20}: neither uint8 nor bool")
        self.is_bool = word == "b1"

    def __setstate__(self, state: Any) -> None:
        """A type of one byte has no byte order and no fields."""


class NumPyArray:
    """Empty when it is made. A later step of the pickle fills it."""

    content: Bytes | None = None

    def fill(self, content: Any, dtype: _DType, shape: Any, *_: Any) -> NumPyArray:
        self.content, self.is_bool, self.shape = as_bytes(content), dtype.is_bool, shape
        whole = type(shape) is tuple and len(shape) <= 8 and all(type(n) is int for n in shape)
        if not (whole and self.content):
            raise ValueError
        return self

    def __setstate__(self, state: Any) -> None:
        _, shape, dtype, _, content = state
        self.fill(content, dtype, shape)


def _scalar(dtype: _DType, content: Any) -> int:
    (value,) = bytes(_bytes(content))
    return value


def _bytes(content: Any = b"", codec: Any = None) -> Bytes:
    if codec is None and (found := as_bytes(content)):
        return found
    if type(content) is not str or _word(codec) not in ("latin1", "latin-1"):
        raise Refused("asks for bytes that are not stored in it as a string")
    return Bytes(content)


_STAND_INS: dict[str, Callable[..., Any] | None] = {
    "numpy.ndarray": None,  # only ever an argument
    "numpy.dtype": _DType,
    "_codecs.encode": _bytes,
}
for _module in ("builtins", "__builtin__"):
    _STAND_INS[f"{_module}.bytes"] = _STAND_INS[f"{_module}.bytearray"] = _bytes
for _module in ("numpy.core", "numpy._core"):
    _STAND_INS[f"{_module}.multiarray._reconstruct"] = lambda *_: NumPyArray()
    _STAND_INS[f"{_module}.multiarray.scalar"] = _scalar
    _STAND_INS[f"{_module}.numeric._frombuffer"] = lambda *parts: NumPyArray().fill(*parts)


def _refusing(kind: str) -> Callable[[Any], NoReturn]:
    def refuse(_: Any) -> NoReturn:
        raise Refused(f"has {kind}, where {_ADMITTED}")

    return refuse


class _Unpickler(pickle._Unpickler):
    """The pure-Python unpickler, as the one in C allocates whatever a damaged length claims."""

    dispatch: ClassVar[dict[int, Any]] = {
        **pickle._Unpickler.dispatch,
        pickle.BYTEARRAY8[0]: pickle._Unpickler.dispatch[pickle.BINBYTES8[0]],  # likewise
        **{code: _refusing(kind) for kind, codes in _REFUSED_OPCODES.items() for code in codes},
    }

    def find_class(self, module: str, name: str) -> Any:
        if (full := f"{module}.{name}") not in _STAND_INS:
            raise Refused(
                f"is a pickle that asks for {full!r:.200}. That was neither imported nor run: "
                f"{_ADMITTED}"
            )
        return _STAND_INS[full]


class _RawStream(io.RawIOBase):
    def __init__(self, file: StoredFile) -> None:
        self._file, self._at = file, 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._at

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(self._at, len(buffer))
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)


class _Stream(io.BufferedReader):
    """It refuses a read past the end before taking memory for it."""

    def __init__(self, file: StoredFile) -> None:
        super().__init__(_RawStream(file), 1 << 20)
        self._size = file.size

    def read(self, size: Any = -1) -> bytes:
        if (end := self.tell() + size) > self._size:
            raise Refused(
                f"is cut short or damaged: it ends after {self._size:,} bytes, and its pickle "
                f"needs at least {end:,}"
            )
        return super().read(size)


def unpickle(file: StoredFile) -> tuple[Any, int]:
    """The file's first pickle, and where that ends."""
    stream = _Stream(file)
    try:
        return _Unpickler(stream, encoding="bytes").load(), stream.tell()
    except _DAMAGE:
        raise Refused(
            f"is cut short or damaged: its pickle makes no sense before byte {stream.tell():,}"
        ) from None
    finally:
        file.check_unchanged()

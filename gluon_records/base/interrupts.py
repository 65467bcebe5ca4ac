"""Making Ctrl-C reach the program, and leave nothing half done.

Python raises `KeyboardInterrupt` in whatever the main thread is running. If that is a finalizer, a
weak reference's callback or a fork handler, it reports the error as unraisable and carries on. No
`try` prevents that, since the error may come before a function's first line.
"""

from __future__ import annotations

import dis
import os
import signal
import sys
import threading
import time
import traceback
from types import FrameType
from typing import Any, Callable

# Once a `with` block's body has ended, these call its `__exit__`, which an error would skip.
_LEAVING_A_BLOCK = "LOAD_CONST", "POP_BLOCK", "DUP_TOP", "SWAP", "NOP", "PRECALL", "CALL"
_PATIENCE = 0.5  # seconds, for a frame that is inside one long call, such as `sum(map(...))`


class HeldInterrupts:
    """A context in which Ctrl-C is only noted. The program's handler gets it at the end.

    It does nothing outside the main thread, which alone is interrupted.
    """

    def __init__(self) -> None:
        self._interrupted: set[int] = set()  # process ids, since a forked child inherits this
        self._handler: Callable[..., Any] | None = None
        self._thread = threading.current_thread()

    def __enter__(self) -> HeldInterrupts:
        handler = signal.getsignal(signal.SIGINT)
        if self._thread is threading.main_thread() and callable(handler):
            rescue_interrupts()
            self._handler = handler
            signal.signal(signal.SIGINT, self)
        return self

    @property
    def is_pending(self) -> bool:
        return os.getpid() in self._interrupted

    def __call__(self, number: int, frame: FrameType | None) -> None:
        """The signal's handler."""
        if self._thread is threading.current_thread():
            self._interrupted.add(os.getpid())
        elif self._handler:  # another thread has forked this process, so the context never ends
            self._handler(number, frame)

    def __exit__(self, *exception: object) -> None:
        if self._handler:
            is_installed = signal.getsignal(signal.SIGINT) is self
            if is_installed:  # or else another library's fork handler has set its own
                signal.signal(signal.SIGINT, self._handler)
            if self.is_pending:
                self._handler(signal.SIGINT, sys._getframe())


def interrupt_is_pending() -> bool:
    """Whether a Ctrl-C is being held, so that a long wait should be given up."""
    handler = signal.getsignal(signal.SIGINT)
    return isinstance(handler, HeldInterrupts) and handler.is_pending


def rescue_interrupts() -> None:
    """From now on, a Ctrl-C that Python would drop is raised again where the program can get it."""
    if not isinstance(sys.unraisablehook, _Rescue):
        sys.unraisablehook = _Rescue(sys.unraisablehook)


class _Rescue:
    """A `sys.unraisablehook` that passes all but Ctrl-C on to the hook before it."""

    def __init__(self, earlier_hook: Callable[[Any], Any]) -> None:
        self._earlier_hook = earlier_hook

    def __call__(self, unraisable: Any) -> None:
        program = sys._getframe().f_back  # None once the program has ended
        if program and _is_interrupt(unraisable):
            _LateInterrupt(unraisable.exc_value or unraisable.exc_type(), program).arm()
        else:
            self._earlier_hook(unraisable)


def _is_interrupt(unraisable: Any) -> bool:
    """Whether it is Ctrl-C's error. The program's own handler may raise any, as `sys.exit` does."""
    if threading.current_thread() is not threading.main_thread():
        return False
    handler = getattr(signal.getsignal(signal.SIGINT), "__code__", None)
    frames = traceback.walk_tb(unraisable.exc_traceback)
    is_from_handler = any(frame.f_code is handler for frame, _ in frames)
    return is_from_handler or issubclass(unraisable.exc_type, KeyboardInterrupt)


class _LateInterrupt:
    """Raises an error in a frame as soon as that goes on, by tracing it as a debugger would.

    Sending the signal again would not do: it would break off each of the callbacks that follow.
    """

    def __init__(self, error: BaseException, frame: FrameType) -> None:
        self._error, self._frame = error, frame
        self._pid, self._deadline = os.getpid(), time.monotonic() + _PATIENCE

    def arm(self) -> None:
        self._frame.f_trace = self._on_instruction
        self._frame.f_trace_opcodes = True
        sys.settrace(self._on_call)

    def _on_instruction(self, frame: FrameType, event: str, argument: object) -> Any:
        instruction = dis.opname[frame.f_code.co_code[frame.f_lasti]]
        if event in ("return", "exception") or not instruction.startswith(_LEAVING_A_BLOCK):
            self._raise()

    def _on_call(self, frame: FrameType, event: str, argument: object) -> None:
        is_held = isinstance(signal.getsignal(signal.SIGINT), HeldInterrupts)
        if time.monotonic() > self._deadline and not is_held:
            self._raise()

    def _raise(self) -> None:
        sys.settrace(None)
        self._frame.f_trace = None
        self._frame.f_trace_opcodes = False
        if os.getpid() == self._pid:  # a child that was forked meanwhile was not interrupted
            raise vars(self).pop("_error").with_traceback(None)

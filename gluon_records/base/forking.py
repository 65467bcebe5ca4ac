"""What happens at a fork. Ctrl-C is held from the first of these handlers to the last.

Neither a fork nor the program's exit may meet a thread that is inside OpenCV. OpenCV locks what it
sets up at its first use, and a child that inherits such a lock waits for good. A daemon thread that
comes out of OpenCV while Python exits aborts the process.

A thread is inside OpenCV once more as it ends, to free what OpenCV has kept for it. That comes
after `Thread.join` has returned, so a fork waits until the system says that the thread is gone.
"""

from __future__ import annotations

import os
import threading
import time
import weakref
from typing import Any, Callable

from .interrupts import HeldInterrupts, rescue_interrupts

_PATIENCE = 10.0  # seconds; a call that takes longer is past setting up
_PAUSE = 0.0005
# There is no lock, which Ctrl-C could leave held. A thread enters its own collection, and only
# then looks at the other.
_calling: set[threading.Thread] = set()
_forking: dict[threading.Thread, HeldInterrupts] = {}
_shut_out: weakref.WeakSet[threading.Thread] = weakref.WeakSet()
_ending: dict[int, float] = {}  # by the system's id of a thread, until when to wait for it
_own = threading.local()
_in_parent: list[Callable[[], None]] = []
_in_child: list[Callable[[], None]] = []


def around_fork(function: Callable[[], None]) -> None:
    """Have the parent call `function` before each fork, and again after it."""
    _in_parent.append(function)


def in_forked_child(function: Callable[[], None]) -> None:
    """Have each forked child call `function` first."""
    _in_child.append(function)


class _Lifetime:
    """What a thread keeps in its local storage, and so lets go of as it ends."""


def end_between_forks() -> None:
    """Keep forks away from the end of the calling thread, whenever that comes."""
    if not hasattr(_own, "lifetime"):
        _own.lifetime = _Lifetime()
        ids = os.getpid(), threading.get_native_id()
        weakref.finalize(_own.lifetime, _begin_ending, *ids).atexit = False


def _begin_ending(pid: int, thread_id: int) -> None:
    if pid != os.getpid():  # a forked child drops the other threads' storage
        return
    _forget_ended()
    deadline = _ending[thread_id] = time.monotonic() + _PATIENCE
    while _forking and time.monotonic() < deadline:
        _ending.pop(thread_id, None)
        time.sleep(_PAUSE)
        _ending[thread_id] = deadline


def _forget_ended() -> None:
    """Only Linux tells whether a thread is gone. Other systems do not fork by default."""
    for thread_id, deadline in _ending.copy().items():
        if time.monotonic() > deadline or not os.path.exists(f"/proc/self/task/{thread_id}"):
            _ending.pop(thread_id, None)


def between_forks(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Call `function`. A fork in another thread waits for it to return."""
    thread = threading.current_thread()
    end_between_forks()
    try:
        _calling.add(thread)
        while _forking and thread not in _forking:
            _calling.discard(thread)
            time.sleep(_PAUSE)
            _calling.add(thread)
        if thread in _shut_out:
            raise RuntimeError("This thread was left behind by a DataLoader that has been closed")
        return function(*arguments, **options)
    finally:
        _calling.discard(thread)


def shut_out(threads: list[threading.Thread]) -> None:
    """Make threads safe to leave behind: wait for the calls that they are in, and allow no more."""
    _shut_out.update(threads)
    deadline = time.monotonic() + _PATIENCE
    while not _calling.isdisjoint(threads) and time.monotonic() < deadline:
        time.sleep(_PAUSE)


def _begin_fork() -> None:
    thread = threading.current_thread()
    if thread in _forking:
        return
    _forking[thread] = HeldInterrupts().__enter__()
    deadline = time.monotonic() + _PATIENCE
    _forget_ended()
    while (_calling - {thread} or _ending) and time.monotonic() < deadline:
        time.sleep(_PAUSE)
        _forget_ended()
    for function in _in_parent:
        function()


def _end_fork_in_parent() -> None:
    try:
        for function in _in_parent:
            function()
    finally:
        if held := _forking.pop(threading.current_thread(), None):
            held.__exit__()


def _end_fork_in_child() -> None:
    held = _forking.get(threading.current_thread())
    _forking.clear()
    _calling.clear()
    _ending.clear()
    try:
        for function in _in_child:
            function()
    finally:
        if held:
            held.__exit__()


rescue_interrupts()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_begin_fork, after_in_parent=_end_fork_in_parent, after_in_child=_end_fork_in_child
    )
    os.register_at_fork(before=_begin_fork)  # Ctrl-C can break off one call before it is held

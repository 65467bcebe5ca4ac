import ctypes
import shlex
import sys
import threading
import time

import pytest

from gluon_records import DataLoader
from gluon_records.base.forking import between_forks

from ..support import eventually, in_fork


def test_a_fork_waits_for_a_call_in_another_thread():
    inside, lock = threading.Event(), threading.Lock()

    def set_up():
        with lock:
            inside.set()
            time.sleep(0.3)

    thread = threading.Thread(target=between_forks, args=(set_up,))
    thread.start()
    inside.wait()
    assert in_fork(lambda: between_forks(lock.acquire, blocking=False))
    thread.join()
    assert between_forks(lock.acquire, blocking=False)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says when a thread is gone")
@pytest.mark.parametrize("caller", ["our call of OpenCV", "custom code on a loader's thread"])
def test_a_fork_waits_for_what_a_library_does_as_a_thread_ends(tmp_path, caller):
    """OpenCV holds a lock then, for an instant. This stand-in for its destructor takes longer."""
    libc, key, freed = ctypes.CDLL(None), ctypes.c_uint(), tmp_path / "freed"
    command = ctypes.create_string_buffer(f"sleep 0.3; touch {shlex.quote(str(freed))}".encode())
    assert libc.pthread_key_create(ctypes.byref(key), libc.system) == 0

    def use_library(samples=None):
        return libc.pthread_setspecific(key, command)

    if caller == "our call of OpenCV":
        thread = threading.Thread(target=between_forks, args=(use_library,))
        thread.start()
        thread.join()
    else:
        with DataLoader([0], 1, batchify_fn=use_library, num_workers=1, thread_pool=True) as loader:
            list(loader)
    try:
        assert in_fork(freed.exists)
    finally:
        eventually(freed.exists)  # until then, the destructor needs the command
        libc.pthread_key_delete(key)

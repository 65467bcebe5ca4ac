"""The lock keeps others out, and nothing leaves it held."""

import errno
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from gluon_records.base import file_lock
from gluon_records.base.file_lock import locked_file
from gluon_records.convert.staging import staged

from ..support import start_script

on_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork or signals")


def is_free(path, patience=0):
    try:
        with locked_file(path, patience=patience):
            return True
    except BlockingIOError:
        return False


def test_threads_take_turns(tmp_path):
    def count(_):
        with locked_file(tmp_path / "sum", patience=60) as file:
            before = file.read()
            file.seek(0)
            file.write(before + b"x")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(200)))
    assert (tmp_path / "sum").read_bytes() == b"x" * 200
    with locked_file(tmp_path / "sum", patience=0):
        assert not is_free(tmp_path / "sum")


def test_a_kill_frees_it_although_a_forked_child_lives_on(tmp_path):
    source = """
        import os, sys
        from gluon_records.base.file_lock import locked_file
        with locked_file(sys.argv[1], patience=0):
            is_parent = not hasattr(os, "fork") or os.fork()
            if is_parent:
                print(flush=True)
            while os.path.exists(sys.argv[2]):
                __import__("time").sleep(0.02)
            os._exit(0)
    """
    (stay := tmp_path / "stay").touch()
    with start_script(tmp_path, source, tmp_path / "lock", stay) as holder:
        try:
            holder.stdout.readline()
            assert not is_free(tmp_path / "lock")
            holder.kill()
            assert is_free(tmp_path / "lock", patience=30)
        finally:
            stay.unlink()


@on_posix
def test_a_child_that_is_forked_meanwhile_waits_for_its_turn(tmp_path):
    with locked_file(tmp_path / "lock", patience=0) as file:
        if not (child := os.fork()):
            try:
                with locked_file(tmp_path / "lock", patience=30) as own:
                    os._exit(own.read() != b"done")
            finally:
                os._exit(2)
        file.write(b"done")
    assert os.waitpid(child, 0)[1] == 0


@on_posix
def test_ctrl_c_while_it_is_being_taken_leaves_it_free(tmp_path, monkeypatch):
    try_lock = file_lock._try_lock

    def interrupted(fd):
        is_held = try_lock(fd)
        signal.raise_signal(signal.SIGINT)
        return is_held

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(file_lock, "_try_lock", interrupted)
            is_free(tmp_path / "lock")
    finally:
        signal.signal(signal.SIGINT, handler)
    assert is_free(tmp_path / "lock")


@on_posix
def test_a_file_system_without_locks_still_takes_output(tmp_path, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(file_lock._locker, "locker", no_locks)
    with pytest.raises(OSError, match="cannot be locked"):
        is_free(tmp_path / "lock")
    with staged(tmp_path / "out" / "a.rec") as folder:
        (folder / "a.rec").write_bytes(b"whole")
    assert os.listdir(tmp_path / "out") == ["a.rec"]

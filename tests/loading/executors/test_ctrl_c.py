"""Ctrl-C reaches the program wherever it lands, and the next loader works."""

import os
import signal

import pytest

from ...support import run_script, start_script

SWEEP = """
    import multiprocessing, signal, sys
    from tests.loading.executors.ctrl_c import forking, loading
    signal.signal(signal.SIGINT, signal.default_int_handler)
    multiprocessing.set_start_method("fork")
    path = sys.argv[1]
    {call}
"""
CASES = {
    "inline": "loading(path, 60, custom=True, num_workers=0)",
    "threads": "loading(path, 200, custom=False, num_workers=2)",
    "threads with custom code": "loading(path, 100, custom=True, num_workers=1, thread_pool=True)",
    "processes": "loading(path, 50, custom=True, num_workers=2)",
    "persistent": "loading(path, 40, custom=True, num_workers=1, persistent_workers=True)",
    "the program's fork": "forking(path, 150)",
}


@pytest.mark.parametrize("case", CASES)
def test_at_many_seeded_points(tmp_path, rec, monkeypatch, case):
    if case != "threads":
        monkeypatch.setenv("GLUON_RECORDS_NATIVE", "0")
    errors = run_script(tmp_path, SWEEP.format(call=CASES[case]), rec)[1]
    assert "KeyboardInterrupt" not in errors


@pytest.mark.parametrize("ending", ["raise KeyboardInterrupt", "sys.exit(3)", "pass"])
def test_the_programs_own_handler_is_called_once_and_its_error_arrives(tmp_path, ending):
    source = f"""
        import os, signal, sys
        os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGINT))
        import gluon_records
        def handler(number, frame):
            print("handled")
            {ending}
        signal.signal(signal.SIGINT, handler)
        try:
            os.fork() or os._exit(0)
            print("pass")
        except BaseException as error:
            print(type(error).__name__)
    """
    outcome = {"raise KeyboardInterrupt": "KeyboardInterrupt", "sys.exit(3)": "SystemExit"}
    assert run_script(tmp_path, source) == (f"handled\n{outcome.get(ending, ending)}\n", "")


def test_from_a_finalizer_it_arrives_before_a_long_call_and_spoils_nothing_else(tmp_path):
    source = """
        import itertools, signal, threading, time
        import gluon_records
        signal.signal(signal.SIGINT, signal.default_int_handler)
        class Interrupted:
            def __del__(self):
                signal.raise_signal(signal.SIGINT)
        class Failing:
            def __del__(self):
                raise ValueError("still reported")
        lock = threading.Lock()
        def sleeping():
            things = [Failing(), Interrupted()]
            del things
            time.sleep(600)
        def locking():
            thing = Interrupted()
            with lock:
                del thing
            time.sleep(600)
        def looping_in_c():
            things = itertools.chain(map(lambda _: Interrupted(), [0]), itertools.count())
            any(map(lambda thing: False, things))
        for function in (sleeping, locking, looping_in_c):
            try:
                function()
            except KeyboardInterrupt:
                print(lock.locked())
    """
    out, errors = run_script(tmp_path, source)
    assert out == "False\n" * 3 and "still reported" in errors and "KeyboardInterrupt" not in errors


def test_a_spawned_worker_that_is_still_importing_survives_it(tmp_path):
    source = """
        import multiprocessing, os, signal, sys, time
        from gluon_records import DataLoader
        if __name__ != "__main__":
            print("importing", flush=True)
            while not os.path.exists(sys.argv[1]):
                time.sleep(0.01)
        else:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            multiprocessing.set_start_method("spawn")
            loader = DataLoader(range(4), 2, num_workers=1, persistent_workers=True)
            try:
                list(loader)
            except KeyboardInterrupt:
                open(sys.argv[1], "w").close()
                print([batch.tolist() for batch in loader])
    """
    with start_script(tmp_path, source, tmp_path / "go", start_new_session=True) as program:
        try:
            assert program.stdout.readline() == "importing\n"
            os.killpg(program.pid, signal.SIGINT)
            assert program.communicate(timeout=100) == ("[[0, 1], [2, 3]]\n", "")
        finally:
            program.kill()

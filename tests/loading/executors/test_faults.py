"""Real workers, really killed. A time limit here tells a report from a hang, and no more."""

import gc
import multiprocessing
import os
import signal
import threading
import time
import traceback

import numpy as np
import psutil
import pytest

from gluon_records import DataLoader, ImageRecordDataset
from gluon_records import transforms as T

from ...support import (
    checked_labels,
    encode,
    eventually,
    noise,
    run_script,
    start_script,
    write_images,
)


def unchanged(image):
    return image


@pytest.fixture
def new_workers():
    """Gives the worker processes that the test has started."""
    before = set(multiprocessing.active_children())
    return lambda: sorted(set(multiprocessing.active_children()) - before, key=lambda one: one.pid)


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class StuckWhile:
    def __init__(self, flag):
        self.flag = flag
        flag.touch()

    def __call__(self, image):
        while self.flag.exists():
            time.sleep(0.01)
        return image


@pytest.mark.parametrize("victim", [0, 1], ids=["one", "other"])
def test_a_killed_worker_is_reported_while_another_is_stuck(
    rec, tmp_path, start_method, victim, new_workers
):
    stuck = StuckWhile(tmp_path / "stuck")
    dataset = ImageRecordDataset(rec).transform_first(stuck)
    # With one batch, one worker is busy and the other idle.
    loader = DataLoader(dataset, 100, num_workers=2, auto_reload=True, timeout=60)
    threading.Timer(0.5, os.kill, (new_workers()[victim].pid, signal.SIGKILL)).start()
    with pytest.raises(RuntimeError, match=r"killed by SIGKILL \(signal 9\)"):
        list(loader)
    stuck.flag.unlink()
    assert checked_labels(loader) == list(range(100))


def test_a_worker_killed_between_batches_is_reported_and_no_batch_is_lost(rec, new_workers):
    loader = DataLoader(ImageRecordDataset(rec).transform_first(unchanged), 10, num_workers=2)
    batches = iter(loader)
    first, victim = next(batches), new_workers()[0]
    os.kill(victim.pid, signal.SIGTERM)
    victim.join()
    with pytest.raises(RuntimeError, match="SIGTERM"):
        next(batches)
    assert checked_labels([first, *batches]) == list(range(100))


@pytest.mark.parametrize("threads", [True, False])
def test_timeout_holds(rec, tmp_path, threads):
    stuck = StuckWhile(tmp_path / "stuck")
    dataset = ImageRecordDataset(rec).transform_first(stuck)
    loader = DataLoader(dataset, 50, timeout=1.5, thread_pool=threads)
    with pytest.raises(TimeoutError, match=r"timeout=1\.5"):
        list(loader)
    stuck.flag.unlink()
    assert checked_labels(loader) == list(range(100))


class Unpicklable(Exception):
    def __init__(self, two, arguments):
        super().__init__("needs two arguments")


class Raising:
    def __init__(self, kind):
        self.kind = kind

    def __call__(self, image, label):
        if label == 42:
            raise Unpicklable(1, 2) if self.kind is Unpicklable else self.kind("the user's fault")
        return image, label


@pytest.mark.parametrize("threads", [True, False])
@pytest.mark.parametrize("kind", [KeyError, ValueError, Unpicklable, StopIteration])
def test_an_exception_comes_with_its_traceback_and_record(rec, threads, kind):
    loader = DataLoader(ImageRecordDataset(rec).transform(Raising(kind)), 10, thread_pool=threads)
    converted = kind is StopIteration or (kind is Unpicklable and not threads)
    with pytest.raises(RuntimeError if converted else kind) as caught:
        list(loader)
    shown = "".join(traceback.format_exception(caught.type, caught.value, caught.tb))
    assert "raise Unpicklable(1, 2) if" in shown and "numbered.rec: record 42" in shown


def test_a_worker_that_exits_is_reported(rec, forking):
    with pytest.raises(RuntimeError, match=r"exited with code 3[\s\S]*batch starts with .*record"):
        list(DataLoader(ImageRecordDataset(rec).transform_first(lambda image: os._exit(3)), 10))


def test_a_lambda_works_under_fork_and_is_explained_elsewhere(rec, start_method):
    loader = DataLoader(ImageRecordDataset(rec).transform_first(lambda image: image), 50)
    if start_method == "fork":
        assert checked_labels(loader) == list(range(100))
    else:
        with pytest.raises(TypeError, match=r"must be picklable.*thread_pool=True") as caught:
            list(loader)
        assert f"start by {start_method!r}" in str(caught.value)
        assert "set_start_method('fork')" in str(caught.value) and "3.14" in str(caught.value)
        multiprocessing.set_start_method("fork", force=True)
        assert checked_labels(loader) == list(range(100))


def test_a_step_that_a_forkserver_cannot_import_is_explained(tmp_path, rec):
    source = """
        import multiprocessing, sys
        from gluon_records import DataLoader, ImageRecordDataset
        if __name__ == "__main__":
            multiprocessing.set_start_method("forkserver")
            def step(image):
                return image
            list(DataLoader(ImageRecordDataset(sys.argv[1]).transform_first(step), 9))
    """
    errors = run_script(tmp_path, source, rec, status=1)[1]
    assert "to the top of a module" in errors and "set_start_method('fork')" in errors


def test_a_spawning_script_without_a_main_guard_fails_and_does_not_hang(tmp_path):
    source = """
        import multiprocessing, numpy as np
        from gluon_records import DataLoader
        multiprocessing.set_start_method("spawn", force=True)
        list(DataLoader(np.zeros((1000, 1000)), 10, num_workers=1))
    """
    assert "needs `if __name__ == '__main__':`" in run_script(tmp_path, source, status=1)[1]


def test_large_batches_use_no_dev_shm_and_kept_ones_no_descriptor(rec, new_workers):
    steps = T.Compose([unchanged, T.Resize(256), T.ToTensor()])
    loader = DataLoader(
        ImageRecordDataset(rec).transform_first(steps), 100, num_workers=1, persistent_workers=True
    )
    ((data, _),) = loader
    assert data.nbytes > 64 * 2**20 and checked_labels([(data, range(100))])
    for pid in (os.getpid(), new_workers()[0].pid):
        large = [m.path for m in psutil.Process(pid).memory_maps() if m.size >= data.nbytes]
        assert any("memfd:" in path for path in large) and "/dev/shm" not in str(large)
    loader = DataLoader(loader.dataset, 1, num_workers=1)
    descriptors = psutil.Process().num_fds()
    assert len(list(loader)) == 100 and psutil.Process().num_fds() < descriptors + 10


def test_workers_manage_without_memfd_and_fork(tmp_path, rec, monkeypatch):
    monkeypatch.setenv("GLUON_RECORDS_NATIVE", "0")
    source = """
        import multiprocessing, os, sys
        del os.memfd_create, os.posix_fallocate, os.sched_getaffinity, os.fork
        from gluon_records import DataLoader, ImageRecordDataset, transforms as T
        from tests.support import checked_labels
        if __name__ == "__main__":
            multiprocessing.set_start_method("spawn")
            dataset = ImageRecordDataset([sys.argv[1]] * 90).take(200).transform(T.Resize(99))
            for threads in (True, False):
                loader = DataLoader(dataset, 16, thread_pool=threads)
                print(checked_labels(loader) == [*range(100)] * 2)
    """
    assert run_script(tmp_path, source, rec) == ("True\nTrue\n", "")


@pytest.mark.parametrize(
    ("fresh", "threads", "persistent"),
    [
        pytest.param(True, True, None, id="dropped loaders, threads"),
        pytest.param(True, False, None, id="dropped loaders, processes"),
        pytest.param(False, True, None, id="early breaks, threads"),
        pytest.param(False, False, None, id="early breaks, processes"),
        pytest.param(False, False, True, id="early breaks, persistent processes"),
    ],
)
def test_many_rounds_leak_nothing(tmp_path, rec, fresh, threads, persistent):
    # A thousand forks would take a minute on a busy machine, so those get fewer, larger batches.
    rounds, edge = (1000, 160) if threads or persistent else (110, 480)
    # In a process of its own, which is quick to fork; and with no help from the cycle collector.
    source = f"""
        import gc, sys, psutil
        from gluon_records import DataLoader, ImageRecordDataset, transforms as T
        def make():
            dataset = ImageRecordDataset(sys.argv[1]).transform(T.Resize({edge}))
            pool = dict(thread_pool={threads}, persistent_workers={persistent})
            return DataLoader(dataset, 2, num_workers=2 - {fresh}, **pool)
        gc.disable()
        process, loader = psutil.Process(), make()
        for round in range(50 + {rounds}):
            for batch in make() if {fresh} else loader:
                break
            if round in (49, 49 + {rounds}):
                kinds = [type(one).__name__ for one in gc.get_objects()]
                held = kinds.count("Work") + kinds.count("Prefetcher")
                children = process.children()
                memory = sum(one.memory_info().rss for one in (process, *children)) >> 20
                print(process.num_fds(), process.num_threads(), len(children), held, memory)
    """
    early, late = np.loadtxt(run_script(tmp_path, source, rec)[0].splitlines())
    # One leaked batch a round would be 145 MiB.
    assert (late - early <= [2, 1, 0, 4, 20]).all(), (early, late)


WAITING = """
    import ctypes, multiprocessing, os, signal, sys, threading, time
    from gluon_records import DataLoader, ImageRecordDataset

    def stuck(image):
        os.write(1, b"%d\\n" % os.getpid())
        if "GIL" in sys.argv[3]:
            ctypes.PyDLL(None).sleep(600)
        time.sleep(600)

    def load():
        dataset = ImageRecordDataset(sys.argv[1]).transform_first(stuck)
        list(DataLoader(dataset, 1, num_workers=2, thread_pool=sys.argv[3] == "in threads"))

    if __name__ == "__main__":
        signal.signal(signal.SIGINT, signal.default_int_handler)
        multiprocessing.set_start_method(sys.argv[2])
        threading.Thread(target=load).start() if "from a" in sys.argv[3] else load()
        time.sleep(600)  # Python 3.12 refuses to fork once the main thread has ended
"""


@pytest.mark.parametrize("how", ["in threads", "in processes"])
def test_ctrl_c_ends_the_program_and_its_stuck_workers(tmp_path, rec, how):
    with start_script(tmp_path, WAITING, rec, "fork", how, start_new_session=True) as program:
        workers = [int(program.stdout.readline()) for _ in range(2)]
        os.killpg(program.pid, signal.SIGINT)
        _, errors = program.communicate(timeout=5)
    assert errors.count("KeyboardInterrupt") == 1 and all(map(gone, workers))


@pytest.mark.parametrize(
    ("method", "how"),
    [
        ("fork", "with the GIL"),
        ("spawn", "with the GIL"),
        ("fork", "with the GIL, from a thread"),
        ("forkserver", "with the GIL"),
    ],
)
def test_no_worker_outlives_a_killed_parent(tmp_path, rec, method, how):
    with start_script(tmp_path, WAITING, rec, method, how) as program:
        workers = [int(program.stdout.readline()) for _ in range(2)]
        program.kill()
        assert eventually(lambda: all(map(gone, workers)))


@pytest.mark.parametrize("threads", [True, False])
def test_a_loader_in_use_works_on_both_sides_of_a_fork(tmp_path, rec, threads):
    source = f"""
        import multiprocessing, os, sys
        from gluon_records import DataLoader, ImageRecordDataset
        from tests.support import checked_labels
        multiprocessing.set_start_method("fork")
        loader = DataLoader(ImageRecordDataset(sys.argv[1]), 10, thread_pool={threads})
        batches = iter(loader)
        next(batches)
        if os.fork():
            os.wait()  # the child leaves through the usual exit handlers
        print(checked_labels(batches) == [*range(10, 100)], checked_labels(loader) == [*range(100)])
    """
    out, errors = run_script(tmp_path, source, rec)
    assert out.split() == ["True"] * 4 and "Traceback" not in errors


def count_labels(path):
    return len(checked_labels(DataLoader(ImageRecordDataset(path).transform_first(unchanged), 50)))


def test_workers_can_be_started_inside_a_pool_and_by_a_thread_that_ends(rec, forking, new_workers):
    with multiprocessing.Pool(1) as pool:
        assert pool.apply(count_labels, (rec,)) == 100
    dataset = ImageRecordDataset(rec).transform_first(unchanged)
    loader = DataLoader(dataset, 50, persistent_workers=True)
    thread = threading.Thread(target=list, args=(loader,))
    thread.start()
    thread.join()
    assert checked_labels(loader) == list(range(100))
    workers = [one.pid for one in new_workers()]
    del loader
    gc.collect()
    assert workers and all(map(gone, workers))


def test_workers_fork_safely_after_opencv_has_used_its_threads(rec, forking):
    import cv2

    def blurred(image):
        return cv2.GaussianBlur(cv2.resize(image, (900, 900)), (9, 9), 0)[:8, :8]

    dataset = ImageRecordDataset(rec).take(8).transform_first(blurred)
    dataset[0]
    assert checked_labels(DataLoader(dataset, 2, timeout=20)) == list(range(8))


@pytest.mark.parametrize("ending", ["pass", "loader.close(); print(threading.active_count())"])
def test_threads_in_mid_batch_end_with_the_loader_and_the_program(tmp_path, ending):
    path = write_images(tmp_path / "a.rec", [encode(noise(1000, 700) // 64, ".png")] * 4)
    source = f"""
        import sys, threading, time
        from gluon_records import DataLoader, ImageRecordDataset, transforms as T
        dataset = ImageRecordDataset(sys.argv[1]).transform(T.Resize(8, interpolation=3))
        loader = DataLoader(dataset, batch_sampler=[[0], [1] * 400, [2] * 400], num_workers=2)
        batches = iter(loader)
        next(batches)
        time.sleep(0.3)
        {ending}
    """
    assert run_script(tmp_path, source, path) == ("" if ending == "pass" else "1\n", "")

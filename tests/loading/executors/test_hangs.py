"""A disk that hangs, and Ctrl-C at a bad moment. A time limit here is the promise under test."""

import multiprocessing
import os
import sys
import threading

import psutil
import pytest

from gluon_records import DataLoader, ImageRecordDataset

from ...storage.faults import preload
from ...support import checked_labels, eventually, numbered_rec, run_script

HUNG = """
    import multiprocessing, sys, time
    from gluon_records import DataLoader, ImageRecordDataset
    from tests.storage.faults import injected, variable
    from tests.support import checked_labels

    multiprocessing.set_start_method("fork")
    dataset, case = ImageRecordDataset(sys.argv[1]), sys.argv[2]
    # 25 batches, so that some are still unread when the loader is as far ahead as it ever gets.
    loader = DataLoader(dataset, 4, num_workers=4, timeout=1, thread_pool=case != "processes")
    batches = iter(loader)
    if case in ("mid-epoch", "status"):
        for _ in range(len(loader) - 1 if case == "status" else 3):
            next(batches)
        time.sleep(0.3)
    with injected(**{"hung_stats" if case == "status" else "hung_reads": 1}):
        start = time.monotonic()
        try:
            list(batches)
        except TimeoutError as error:
            assert "timeout=1" in str(error)
            loader.close()
            print(time.monotonic() - start)
        else:
            sys.exit("The epoch ended without meeting the hung disk")
    assert checked_labels(loader) == [*range(100)]
    variable("hung_reads").value = 1  # and the program must still be able to end
    batches = DataLoader(dataset, 10, auto_reload=True)
"""


@pytest.mark.parametrize("case", ["start", "mid-epoch", "status", "processes"])
def test_on_a_hung_disk_the_error_and_close_take_the_timeout_and_two_seconds(
    tmp_path, monkeypatch, case
):
    path = numbered_rec(tmp_path / "a.rec", 100)
    preload(monkeypatch, tmp_path)
    assert 1 <= float(run_script(tmp_path, HUNG, path, case)[0]) < 1 + 2


@pytest.mark.parametrize("threads", [True, False])
def test_ctrl_c_at_any_line_of_the_pools_start_leaks_nothing(rec, forking, threads):
    process, dataset = psutil.Process(), ImageRecordDataset(rec).take(4)

    names = "__init__", "start"

    def interrupt(frame, event, argument):
        code, caller = frame.f_code, frame.f_back.f_code
        ours = "gluon_records/loading/executors" in code.co_filename and code.co_name in names
        # Starting a thread spends nearly all of its time in this wait.
        waits = code is threading.Event.wait.__code__ and caller is threading.Thread.start.__code__
        if (ours or waits) and os.getpid() == process.pid:
            if next(lines) == line:
                raise KeyboardInterrupt
            return interrupt if ours else None

    def running():
        # With processes we start no native threads, but MXNet does after each fork.
        native = {one.id for one in process.threads()} if threads else set()
        return native | {*threading.enumerate(), *multiprocessing.active_children()}

    before, kept = running(), []
    for line in range(10**6):
        loader, lines = DataLoader(dataset, 4, num_workers=2, thread_pool=threads), iter(range(999))
        sys.settrace(interrupt)
        try:
            iter(loader).__next__()
            break
        except KeyboardInterrupt as error:
            kept.append(error)  # as a notebook keeps it, with all its frames
        finally:
            sys.settrace(None)
            loader.close()
        assert eventually(lambda: running() <= before, 5), line
    assert len(kept) > 30 and checked_labels(loader) == [0, 1, 2, 3]

"""Sends real SIGINTs at chosen points. test_ctrl_c.py runs it in a process of its own."""

import gc
import multiprocessing
import os
import random
import signal
import sys
import threading
from collections import defaultdict

from gluon_records import DataLoader, ImageRecordDataset
from gluon_records import transforms as T

from ...support import checked_labels, eventually

COUNT = 8


class Sender:
    """Python handles a signal as a function starts and as a C function returns: the points.

    It notes them all, and sends a SIGINT when `target`, a place and a count, is reached.
    """

    def __init__(self, target=None):
        self.target, self.counts = target, defaultdict(int)
        self.has_sent, self._pid = False, os.getpid()

    def __call__(self, frame, event, argument):
        if event not in ("call", "c_return") or os.getpid() != self._pid:
            return
        if frame.f_code.co_filename == __file__ or self.has_sent:
            return
        place = frame.f_code.co_filename, frame.f_code.co_name, frame.f_lasti
        self.counts[place] += 1
        if (place, self.counts[place]) == self.target:
            self.has_sent = True
            signal.raise_signal(signal.SIGINT)


def is_interrupted(scenario, sender):
    try:
        sys.setprofile(sender)
        try:
            scenario()
        finally:
            sys.setprofile(None)
    except KeyboardInterrupt:
        return True
    return False


def is_delicate(place):
    """Whether it is in a finalizer or a fork handler, or in Python's code for locks."""
    path, name, _ = place
    return name in ("__del__", "_give_back", "stop") or path.endswith(
        ("forking.py", "weakref.py", "threading.py")
    )


def sweep(scenario, check, count):
    """Interrupt `scenario` at `count` seeded points, up to half of them delicate."""
    scenario()  # which imports what it needs
    is_interrupted(scenario, survey := Sender())
    draws, places = random.Random(0), sorted(survey.counts)
    delicate = list(filter(is_delicate, places))
    chosen = draws.sample(delicate, min(count // 2, len(delicate)))
    chosen += draws.sample(places, min(count - len(chosen), len(places)))
    sent = 0
    for place in chosen:
        sender = Sender((place, draws.choice([1, draws.randint(1, survey.counts[place])])))
        assert is_interrupted(scenario, sender) == sender.has_sent, f"lost at {sender.target}"
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler, sender.target
        sent += sender.has_sent
        try:
            check()
        except BaseException:
            print("after", sender.target, file=sys.stderr)
            raise
    assert sent > len(chosen) / 2 > 5


def unchanged(image):
    return image


def images(path):
    return ImageRecordDataset(path).take(COUNT).transform_first(T.Resize(128))


def check_a_new_loader(path):
    """Without the extension, it calls OpenCV on threads."""
    with DataLoader(images(path), 4, num_workers=2, timeout=20) as loader:
        assert checked_labels(loader) == list(range(COUNT))


def check_nothing_runs():
    def is_quiet():
        names = [thread.name for thread in threading.enumerate()]
        return "gluon_records" not in names and not multiprocessing.active_children()

    if not is_quiet():
        gc.collect()
    assert eventually(is_quiet)


def loading(path, count, custom, **options):
    """A whole epoch, one that is broken off, `close`, and a loader that is dropped."""
    dataset = images(path).transform_first(unchanged) if custom else images(path)
    kept = DataLoader(dataset, 4, timeout=20, **options)

    def scenario():
        for _ in kept:
            pass
        next(iter(kept))
        kept.close()
        next(iter(DataLoader(dataset, 4, timeout=20, **options)))

    def check():
        assert checked_labels(kept) == list(range(COUNT))
        kept.close()
        check_a_new_loader(path)
        check_nothing_runs()

    sweep(scenario, check, count)


def fetching(url, count):
    """Without workers, so that the main thread itself waits for the network's."""
    dataset = images(url)

    def scenario():
        list(DataLoader(dataset, 4, num_workers=0))

    def check():
        with DataLoader(dataset, 4, num_workers=1, timeout=20) as loader:
            assert checked_labels(loader) == list(range(COUNT))

    sweep(scenario, check, count)


def forking(path, count):
    """The program's own fork, beside a loader that is at work."""
    batches = iter(DataLoader(images(path), 1, num_workers=2))
    next(batches)

    def scenario():
        if os.fork() == 0:
            os._exit(0)

    def check():
        check_a_new_loader(path)

    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the interrupted program cannot wait for them
    sweep(scenario, check, count)
    assert checked_labels(batches) == list(range(1, COUNT))

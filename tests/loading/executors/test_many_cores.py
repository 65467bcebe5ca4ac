"""What a loader does otherwise on a machine with many cores, which these tests pretend to have."""

import threading

import pytest

from gluon_records import DataLoader, ImageRecordDataset
from gluon_records import transforms as T
from gluon_records.engine.route import Route
from gluon_records.loading.executors import threads
from gluon_records.loading.executors.scale import Scale

from ...support import checked_labels, pretend_cores, same_batches
from ..test_loader import settles_at
from ..test_loader import started as started

MIB = 1 << 20


@pytest.fixture
def long(rec):
    return ImageRecordDataset(rec).sample([*range(100)] * 30)


@pytest.fixture(autouse=True)
def without_bursts(monkeypatch):
    """Then the depth on two cores is 5, whatever the clock says."""
    monkeypatch.setattr(threads, "_BURST_SECONDS", 0)


@pytest.mark.parametrize(
    ("cores", "images", "size", "extra"),
    [
        (1, 1, 100, 0),
        (2, 1, 100, 0),
        (64, 64, 37 * MIB, 31),  # 32 images for each further core
        (64, 256, 147 * MIB, 7),
        (64, 64, 800 * MIB, 2),  # 32 MiB
        (64, 1, 100, 124),  # two batches
        (64, 1, 0, 124),
    ],
)
def test_the_further_batches_are_bounded_in_images_bytes_and_number(cores, images, size, extra):
    assert Scale(cores).extra_batches(images, size) == extra


@pytest.mark.parametrize(
    ("cores", "options", "depth"),
    [
        (10, {}, 5 + 8),
        (10, {"num_workers": 4}, 5 + 2),
        (2, {"num_workers": 10}, 5),
        (10, {"prefetch": 2}, 2),
        (10, {"sampler": [*range(3000)]}, 3 + 8),
        (10, {"sampler": [*range(3000)], "prefetch": 2}, 2),
    ],
    ids=["all", "fewer workers", "fewer cores", "given", "sampler", "sampler, given"],
)
def test_the_default_prefetch_follows_the_cores(long, started, monkeypatch, cores, options, depth):
    pretend_cores(monkeypatch, cores)
    batches = iter(DataLoader(long, 32, **options))
    for _ in range(20):
        next(batches)
    assert settles_at(started, 20 + depth)


@pytest.mark.parametrize("sampler", [None, range(3000), [*range(3000)]], ids=type)
def test_the_batches_and_states_are_those_of_the_calling_thread(long, monkeypatch, sampler):
    pretend_cores(monkeypatch, 40)
    dataset = long.transform_first(T.RandomResizedCrop(8))
    many, alone = (
        DataLoader(dataset, 47, sampler is None, sampler, seed=1, num_workers=workers)
        for workers in (40, 0)
    )
    for loader in (many, alone):
        loader.set_epoch(0)
    for ours, theirs in zip(many, alone):
        assert same_batches([ours], [theirs]) and many.state_dict() == alone.state_dict()
    assert many.stats().images == 3000


def test_several_groups_have_their_headers_read_at_once(long, monkeypatch):
    pretend_cores(monkeypatch, 64)
    monkeypatch.setattr(threads, "_RECORDS", 200)
    meeting, met, read = threading.Barrier(3), threading.Event(), Route.read

    def reading(route, tasks, *arguments):
        if len(tasks) > 1 and not met.is_set():
            meeting.wait(timeout=10)
            met.set()
        return read(route, tasks, *arguments)

    monkeypatch.setattr(Route, "read", reading)
    assert checked_labels(DataLoader(long, 50)) == [*range(100)] * 30
    assert met.is_set()


def test_the_buffers_of_all_batches_under_way_serve_the_next_epoch(rec, monkeypatch):
    pretend_cores(monkeypatch, 12)
    dataset = ImageRecordDataset(rec).transform_first(T.Compose([T.Resize(80), T.ToTensor()]))
    loader = DataLoader(dataset, 2, sampler=range(100))
    for _ in range(2):
        list(map(len, loader))
    assert len(loader._buffers._idle) > 10  # which is all that two cores keep

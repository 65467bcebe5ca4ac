"""One cache for all workers and ranks, inside its limit, and whatever becomes of them."""

import copy
import errno
import os
import pickle
import signal
import sys

import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset
from gluon_records import transforms as T
from gluon_records.base import shared_block
from gluon_records.sources.cache import ImageCache

from ..support import (
    as_numpy,
    checked_labels,
    encode,
    in_fork,
    noise,
    write_images,
)

ROOMY = 1 << 22
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def cache_of(dataset):
    return dataset._pipeline.source.cached.cache


def kept_rows(dataset):
    return np.flatnonzero(dataset._pipeline.source.cached.find(np.arange(len(dataset))).hits)


def hits(dataset, **options):
    with DataLoader(dataset, 10, True, **{"num_workers": 0, **options}) as loader:
        assert len(checked_labels(loader)) == len(dataset)
        return loader.stats().cache_hits


def test_stats_tell_of_hits_and_of_the_room_taken(rec):
    loader = DataLoader(ImageRecordDataset(rec).cache(ROOMY), 10, num_workers=0)
    for expected in (0, 1 / 2, 2 / 3):
        checked_labels(loader)
        assert loader.stats().cache_hits == pytest.approx(expected)
    used = cache_of(loader.dataset).used_bytes
    assert 100 * 32 * 32 * 3 < used < 100 * 32 * 32 * 3 * 1.05
    assert f"had 67% of the images. It uses {used:,} of its 4,194,304" in str(loader.stats())
    plain = DataLoader(ImageRecordDataset(rec), 10)
    checked_labels(plain)
    assert plain.stats().cache_hits is None and "cache" not in str(plain.stats())


def test_a_hit_is_not_read_and_needs_no_python(tmp_path, storage_log, monkeypatch):
    path = write_images(tmp_path / "png.rec", [encode(noise(40, 30, n), ".png") for n in range(8)])
    dataset = ImageRecordDataset(path).cache(ROOMY).transform_first(T.RandomResizedCrop(16))
    list(dataset)
    storage_log.clear()
    monkeypatch.delattr("gluon_records.images.renderer.Renderer._render")
    monkeypatch.delattr("gluon_records.records.catalog.Catalog.read")
    assert len(list(DataLoader(dataset, 4, num_workers=2))) == 2 and not storage_log


@pytest.mark.parametrize("max_bytes", [30_000, 100_000, 250_000])
def test_a_fixed_subset_is_kept_inside_the_limit(rec, executor, max_bytes):
    dataset = ImageRecordDataset(rec).cache(max_bytes)
    hits(dataset, num_workers=2)
    kept = kept_rows(dataset).tolist()
    assert max_bytes * 0.85 < len(kept) * 32 * 32 * 3 < cache_of(dataset).memory.nbytes <= max_bytes
    assert [hits(dataset), hits(dataset)] == [len(kept) / 100] * 2
    assert kept_rows(dataset).tolist() == kept


def test_what_worker_processes_decode_serves_everyone(rec, start_method, executor):
    dataset = ImageRecordDataset(rec).cache(ROOMY)
    with DataLoader(dataset, 10, True, num_workers=2, thread_pool=False) as loader:
        checked_labels(loader)
    assert hits(dataset) == 1
    assert cache_of(dataset).used_bytes < 100 * 32 * 32 * 3 * 1.05


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_pytorchs_own_loader_fills_it(rec, method):
    torch = pytest.importorskip("torch")
    import gluon_records.torch as ours

    dataset = ours.ImageRecordDataset(rec).cache(ROOMY)
    tensors = dataset.transform_first(T.ToTensor())
    stock = torch.utils.data.DataLoader(tensors, 10, num_workers=1, multiprocessing_context=method)
    assert checked_labels(stock) == list(range(100))
    assert len(kept_rows(dataset)) == 100
    both = torch.utils.data.ConcatDataset([dataset, ours.ImageRecordDataset(rec).cache(0)])
    loader = ours.DataLoader(torch.utils.data.Subset(both, range(25, 125)), 10, shuffle=True)
    assert len(checked_labels(loader)) == 100 and loader.stats().cache_hits == 0.75


def test_gluons_own_loader_fills_it(rec, mx, forking):
    import gluon_records.gluon as ours

    dataset = ours.ImageRecordDataset(rec).cache(ROOMY)
    assert checked_labels(mx.gluon.data.DataLoader(dataset, 10, num_workers=1)) == list(range(100))
    assert len(kept_rows(dataset)) == 100
    image, _ = dataset[3]
    expected, image[:] = image.asnumpy(), 0
    assert np.array_equal(as_numpy(dataset[3][0]), expected)


def test_another_copy_starts_empty(rec):
    dataset = ImageRecordDataset(rec).cache(ROOMY)
    hits(dataset)
    for other in (copy.deepcopy(dataset), pickle.loads(pickle.dumps(dataset))):
        assert [hits(other), hits(other)] == [0, 1]
    assert hits(ImageRecordDataset(rec).cache(ROOMY)) == 0


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("moment", ["reserving", "filling"])
def test_a_worker_that_is_killed_costs_no_entry(tmp_path, moment):
    images = [noise(40, 30, n) for n in range(4)]
    path = write_images(tmp_path / "bmp.rec", [encode(image, ".bmp") for image in images])
    dataset = ImageRecordDataset(path).cache(ROOMY)

    def die(cache, number, *_):
        if moment == "filling":
            cache._pixels(number)[:10] = 7
        os.kill(os.getpid(), signal.SIGKILL)

    def work():
        shared_block.SharedBlock.commit = die if moment == "reserving" else lambda *_: None
        ImageCache.fill = die
        return dataset[0]

    assert not in_fork(work) and not len(kept_rows(dataset))
    for _ in range(2):
        assert all(np.array_equal(image, kept) for image, (kept, _) in zip(images, dataset))
    assert len(kept_rows(dataset)) == 4


def test_a_stopped_process_that_holds_the_lock_hangs_nobody(rec, monkeypatch):
    monkeypatch.setattr(shared_block, "_PATIENCE", 0.01)
    dataset = ImageRecordDataset(rec).cache(ROOMY)
    if not (pid := os.fork()):
        with cache_of(dataset)._block.locked():
            os.kill(os.getpid(), signal.SIGSTOP)
        os._exit(0)
    try:
        os.waitpid(pid, os.WUNTRACED)
        assert [hits(dataset), hits(dataset)] == [0, 0]
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
    assert [hits(dataset), hits(dataset)] == [0, 1]


@on_linux
def test_it_stops_growing_with_one_warning_when_the_system_has_no_room(rec, monkeypatch):
    dataset, allocate = ImageRecordDataset(rec).cache(ROOMY), os.posix_fallocate

    def limited(fd, start, size):
        if start + size > 100_000:
            raise OSError(errno.ENOSPC, "No space left on device")
        allocate(fd, start, size)

    monkeypatch.setattr(os, "posix_fallocate", limited)
    with pytest.warns(UserWarning, match="stops growing.*No space left") as caught:
        assert [hits(dataset), hits(dataset)] == [0, 0.3]
    assert len(caught) == 1


@on_linux
def test_memory_is_taken_only_as_it_fills_and_is_in_no_folder(rec):
    dataset = ImageRecordDataset(rec).cache(1 << 36)
    hits(dataset)
    fd = cache_of(dataset)._block._file.fd
    assert os.readlink(f"/proc/self/fd/{fd}").endswith("(deleted)")
    assert os.fstat(fd).st_dev != os.stat("/dev/shm").st_dev
    assert os.fstat(fd).st_blocks * 512 <= 2 << 20  # which may be one huge page

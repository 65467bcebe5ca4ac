"""cache_dir saves requests, keeps to its size, and can never give wrong bytes."""

import errno
import gc
import os
import re
import shutil

import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset, RecordError
from gluon_records.storage import cache, remote

from ..support import checked_labels, eventually, overwrite, run_script, start_script
from .support import large_rec

COUNT, MIB = 350, 1 << 20  # four segments
EPOCH = """
    import sys
    from gluon_records import DataLoader, ImageRecordDataset
    from tests.support import checked_labels
    url, folder, size, rank = sys.argv[1:]
    dataset = ImageRecordDataset(url, cache_dir=folder, cache_size=int(size))
    print(len(checked_labels(DataLoader(dataset, 8, True, shard=(int(rank), 2), num_workers=0))))
"""


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return large_rec(tmp_path_factory.mktemp("large") / "a.rec", COUNT)


def epoch(dataset, **options):
    with DataLoader(dataset, 16, True, **options) as loader:
        return sorted(checked_labels(loader))


def fetched(site):
    """But for the first bytes, which come with the object's version."""
    return sum(one.size for one in site.data_requests() if (one.start, one.size) != (0, 4096))


def segments(folder):
    return sorted(one for one in folder.rglob("*") if one.is_file() and one.name.isdigit())


def size_of(folder):
    return sum(one.stat().st_size for one in folder.rglob("*") if one.is_file())


def test_a_second_epoch_and_a_second_run_fetch_nothing(site, path, tmp_path):
    options = {"cache_dir": tmp_path, **site.options}
    url = site.put(path)
    loader = DataLoader(ImageRecordDataset(url, **options), 16, True)
    assert sorted(checked_labels(loader)) == list(range(COUNT))
    assert 0.9 < fetched(site) / path.stat().st_size < 1.3
    assert sorted(checked_labels(loader)) == list(range(COUNT))
    assert epoch(ImageRecordDataset(url, **options), thread_pool=False) == list(range(COUNT))
    assert fetched(site) == 0


def test_a_new_signature_finds_the_cache_and_another_parameter_does_not(http, path, tmp_path):
    url, costs = http.put(path), []
    for query in ("id=1&X-Amz-Signature=a", "id=1&X-Amz-Signature=b", "id=2&X-Amz-Signature=b"):
        ImageRecordDataset(f"{url}?{query}", cache_dir=tmp_path)[100]
        costs.append(fetched(http))
    assert costs[0] == costs[2] > costs[1] == 0


@pytest.mark.parametrize("size", [100 * MIB, 5 * MIB])
def test_ranks_share_it_and_its_limit(http, path, tmp_path, size):
    url, folder = http.put(path), tmp_path / "cache"
    (tmp_path / "other").mkdir()
    with start_script(tmp_path / "other", EPOCH, url, folder, size, 0) as other:
        assert (
            run_script(tmp_path, EPOCH, url, folder, size, 1)
            == other.communicate()
            == ("175\n", "")
        )
    assert 3 * MIB < size_of(folder) <= size
    fetched(http)
    assert epoch(ImageRecordDataset(url, cache_dir=folder, cache_size=size), num_workers=0) == list(
        range(COUNT)
    )
    assert fetched(http) < (1 if size > path.stat().st_size else 0.7 * path.stat().st_size)
    assert size_of(folder) <= size


def test_older_objects_give_way_but_not_open_ones_or_the_users_files(http, path, tmp_path):
    def opened(name):
        return ImageRecordDataset(http.put(path, name), cache_dir=tmp_path, cache_size=8 * MIB)

    def cost_of_a_second_epoch(dataset):
        epoch(dataset, num_workers=0)
        fetched(http)
        epoch(dataset, num_workers=0)
        return fetched(http)

    (tmp_path / "mine").write_text("kept")
    first = opened("first")
    assert cost_of_a_second_epoch(first) == 0
    assert cost_of_a_second_epoch(opened("second")) > 0
    assert cost_of_a_second_epoch(first) == 0
    del first
    gc.collect()
    assert cost_of_a_second_epoch(opened("third")) == 0
    assert size_of(tmp_path) <= 8 * MIB and (tmp_path / "mine").read_text() == "kept"


def test_damage_of_any_kind_costs_only_a_new_fetch(http, path, tmp_path):
    dataset, rng = ImageRecordDataset(http.put(path), cache_dir=tmp_path), np.random.default_rng(0)

    def flip(files):
        for file in files:
            for at in rng.integers(file.stat().st_size, size=20).tolist():
                overwrite(file, at, bytes([file.read_bytes()[at] ^ 1]))

    damages = [
        flip,
        lambda files: [os.truncate(file, 300_000) for file in files],
        lambda files: [overwrite(file, 4096, bytes(MIB)) for file in files],
        lambda files: shutil.copy(files[0], files[1]),
        lambda files: [files[0].unlink(), (files[0].parent.parent / "usage").write_text("junk")],
        lambda files: shutil.rmtree(files[0].parent.parent),
    ]
    epoch(dataset, num_workers=0)
    for damage in damages:
        damage([one for one in segments(tmp_path) if one.stat().st_size > 100_000])
        fetched(http)
        for mending in (True, False):
            assert epoch(dataset, num_workers=0) == list(range(COUNT))
            assert (fetched(http) > 0) == mending


def test_a_kill_costs_only_a_new_fetch(http, path, tmp_path):
    url, folder = http.put(path), tmp_path / "cache"
    http.proxy.delay = 0.05
    with start_script(tmp_path, EPOCH, url, folder, 100 * MIB, 0) as process:
        assert eventually(lambda: len(http.proxy.requests) > 50, 100)
        process.kill()
    http.proxy.delay = 0
    assert segments(folder) and epoch(ImageRecordDataset(url, cache_dir=folder)) == list(
        range(COUNT)
    )


def test_a_full_disk_gives_a_warning_and_the_right_samples(http, path, tmp_path):
    source = """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
    """
    source = source.replace(8 * " ", 4 * " ").rstrip(" ") + EPOCH
    out, err = run_script(tmp_path, source, http.put(path), tmp_path / "cache", 100 * MIB, 0)
    assert out == "175\n" and err.count(f"cannot be written ({os.strerror(errno.EFBIG)})") == 1


def test_a_process_that_keeps_the_lock_stops_no_other(http, path, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_LOCK_SECONDS", 0.05)
    with (
        cache.Cache(str(tmp_path), None)._ledger(),
        pytest.warns(UserWarning, match="cannot be written"),
    ):
        assert epoch(ImageRecordDataset(http.put(path), cache_dir=tmp_path), num_workers=0) == list(
            range(COUNT)
        )


def test_a_changed_object_is_never_served(site, tmp_path, monkeypatch):
    options, path = (
        {"cache_dir": tmp_path / "cache", **site.options},
        large_rec(tmp_path / "a.rec", 20),
    )
    old = ImageRecordDataset(url := site.put(path), **options)
    assert epoch(old) == list(range(20))
    overwrite(path, 20_032 * 7 + 12, np.float32(99).tobytes())
    site.put(path)
    assert ImageRecordDataset(url, **options)[7][1] == 99
    with pytest.raises(RecordError, match="replaced while open"):
        epoch(old)
    monkeypatch.setattr(remote, "CONFIRM_SECONDS", 0)
    with pytest.raises(RecordError, match="replaced while open"):
        old[7]


def test_nothing_is_kept_of_an_object_whose_change_would_not_show(http, path, tmp_path):
    http.proxy.fault = lambda request: (
        lambda head: re.sub(rb"ETag|Etag|Last-Modified", b"Other", head)
    )
    with pytest.warns(UserWarning, match="cache_dir is not used"):
        assert ImageRecordDataset(http.put(path), cache_dir=tmp_path)[100][1] == 100
    assert not segments(tmp_path)

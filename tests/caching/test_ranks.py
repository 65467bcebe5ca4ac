"""The ranks of a distributed job share a cache, where the system allows it."""

import os

import pytest

from gluon_records import ImageFolderDataset, ImageRecordDataset

from ..support import numbered_image, numbered_rec, run_script, start_script
from .test_sharing import ROOMY, hits, kept_rows, on_linux

RANK = """
    import sys
    from gluon_records import DataLoader, ImageRecordDataset
    dataset = ImageRecordDataset(sys.argv[1], int(sys.argv[2])).cache(1 << 22)
    loader = DataLoader(dataset, 10, num_workers=0, shard="auto")
    list(loader)
    print(loader.stats().cache_hits, flush=True)
"""


@pytest.fixture
def as_rank(monkeypatch):
    def become(rank):
        for name, value in {"RANK": rank, "WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 2}.items():
            monkeypatch.setenv(name, str(value))

    return become


@on_linux
def test_ranks_share_the_cache_of_the_same_images_and_of_no_others(tmp_path, as_rank):
    path = numbered_rec(tmp_path / "own.rec", 40)
    first = ImageRecordDataset(path).cache(1 << 22)  # as under Lightning, it is no rank yet
    as_rank(1)
    assert run_script(tmp_path, RANK, path, 1) == ("0.0\n", "")
    assert len(kept_rows(first)) == 20
    assert hits(ImageRecordDataset(path).cache(1 << 22)) == 0.5
    assert run_script(tmp_path, RANK, path, 0) == ("0.0\n", "")
    assert hits(ImageRecordDataset(path).take(20).cache(1 << 22)) == 0
    assert hits(ImageRecordDataset(numbered_rec(path, 40, first=50)).cache(1 << 22)) == 0


@on_linux
def test_a_killed_rank_leaves_its_cache_to_the_others_and_then_nothing(tmp_path, as_rank):
    path = numbered_rec(tmp_path / "own.rec", 40)
    as_rank(0)
    with start_script(tmp_path, RANK + "    import time; time.sleep(200)", path, 1) as rank:
        try:
            assert rank.stdout.readline() == "0.0\n"
            dataset = ImageRecordDataset(path).cache(1 << 22)
        finally:
            rank.kill()
    assert [hits(dataset), hits(dataset)] == [0.5, 1]
    del dataset
    assert hits(ImageRecordDataset(path).cache(1 << 22)) == 0


def test_a_rank_that_cannot_share_says_so(rec, as_rank, monkeypatch):
    as_rank(1)
    monkeypatch.delattr(os, "memfd_create", raising=False)
    with pytest.warns(UserWarning, match="Divide max_bytes by the number of ranks"):
        dataset = ImageRecordDataset(rec).cache(ROOMY)
    assert [hits(dataset), hits(dataset)] == [0, 1]


@on_linux
def test_folders_that_differ_only_in_their_labels_do_not_share(tmp_path, as_rank):
    (tmp_path / "cat").mkdir()
    (tmp_path / "cat" / "0.jpg").write_bytes(numbered_image(0))
    as_rank(1)
    first, second = ImageFolderDataset(tmp_path), ImageFolderDataset(tmp_path)
    second.items = [(first.items[0][0], 7)]
    cached = [first.cache(ROOMY), second.cache(ROOMY)]
    assert [dataset[0][1] for dataset in cached * 2] == [0, 7, 0, 7]
    assert len(kept_rows(ImageFolderDataset(tmp_path).cache(ROOMY))) == 1

"""What `stats()` says of progressive JPEGs. The times are made up, to choose the limit."""

import os

import pytest

from gluon_records import DataLoader, ImageFolderDataset, ImageRecordDataset

from ..support import by_pillow, encode, noise, write_images

PROGRESSIVE = by_pillow(noise(32, 32), "JPEG", progressive=True, icc_profile=bytes(70000))
PLAIN = encode(noise(32, 32))


@pytest.fixture
def mixed(tmp_path):
    return write_images(tmp_path / "a.rec", [PROGRESSIVE] * 4 + [PLAIN] * 4)


def after_an_epoch(dataset, limit="decoding"):
    loader = DataLoader(dataset, 4, num_workers=0)
    list(loader)
    loader._meter._totals[limit] += 1000
    loader._meter._waited = loader._meter._elapsed
    return loader


def test_the_advice_follows_the_samples_of_the_view(mixed):
    dataset = ImageRecordDataset(mixed)
    advice = str(after_an_epoch(dataset).stats())
    assert "4 of 8 sampled images are progressive JPEGs" in advice and "pack --baseline" in advice
    assert "--baseline" not in str(after_an_epoch(dataset.sample(range(4, 8))).stats())


def test_a_folder_gets_it_too(tmp_path):
    (tmp_path / "one").mkdir()
    (tmp_path / "one" / "a.jpg").write_bytes(PROGRESSIVE)
    assert "1 of 1 sampled images is" in str(after_an_epoch(ImageFolderDataset(tmp_path)).stats())


def test_the_sample_is_read_once_and_only_where_decoding_is_the_limit(mixed, storage_log):
    for limit, reads in [("collation", [False, False]), ("decoding", [True, False])]:
        loader = after_an_epoch(ImageRecordDataset(mixed), limit)
        for is_read in reads:
            storage_log.clear()
            assert ("--baseline" in str(loader.stats())) == (limit == "decoding")
            assert bool(storage_log) == is_read


def test_a_file_that_has_been_cut_short_costs_only_the_advice(mixed):
    loader = after_an_epoch(ImageRecordDataset(mixed))
    os.truncate(mixed, 10)
    assert "The limit is the decoding. Pack the images smaller" in str(loader.stats())

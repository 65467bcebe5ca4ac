"""Stored fields and sizes of files on a server."""

import pytest

from gluon_records import DataLoader, ImageRecordDataset

from ..datasets.captioned import COUNT, captioned_rec, checked_numbers, fields_of, write_fields
from ..support import encode, noise, numbered_image


def opened(http, path):
    return ImageRecordDataset(http.put(path))


def test_batches_have_their_captions(http, tmp_path, executor):
    view = opened(http, captioned_rec(tmp_path / "a.rec")).as_dict(pixels="image", text="caption")
    for one in (view, view.cache(2**20)):
        loader = DataLoader(one, 5, num_workers=2)
        assert checked_numbers([*loader, *loader]) == [*range(COUNT)] * 2


def test_columns_and_sizes_fetch_little_of_large_images(http, tmp_path):
    pytest.importorskip("gluon_records.native._core")
    images = [encode(noise(500 + number, 500, number)) for number in range(8)]
    path = write_fields(tmp_path / "a.rec", images, map(fields_of, range(8)))
    dataset = opened(http, path)
    http.proxy.requests = []
    assert dataset.sizes.tolist() == [[500 + number, 500] for number in range(8)]
    assert dataset.column("count").tolist() == list(range(8))
    assert sum(request.size for request in http.proxy.requests) < path.stat().st_size / 4


def test_a_rare_odd_value_is_an_error_until_the_column_has_been_read(http, tmp_path):
    fields = [{"n": None if number == 1 else number} for number in range(600)]
    dataset = opened(http, write_fields(tmp_path / "a.rec", [numbered_image(0)] * 600, fields))
    with pytest.raises(ValueError, match=r"one is None\. .*dataset\.column\('n'\) before as_dict"):
        next(iter(DataLoader(dataset.as_dict(pixels="image", n="n"), 2)))
    dataset.column("n")
    view = dataset.cache(2**20).as_dict(pixels="image", n="n")
    assert next(iter(DataLoader(view, 2)))["n"] == [0, None]

"""Checksums, indexes and class names of files on servers."""

import warnings

import pytest

from gluon_records import DataLoader, ImageRecordDataset, RecordError
from gluon_records.cli import main

from ..support import checked_labels, numbered_image, numbered_rec


def packed(folder, name, classes):
    for number, one in enumerate(classes):
        (folder / name / one).mkdir(parents=True)
        (folder / name / one / "0.jpg").write_bytes(numbered_image(number))
    assert main(["pack", str(folder / name), str(folder / f"{name}.rec")]) == 0
    return folder / f"{name}.rec"


def test_a_refused_sum_is_an_error_if_the_names_beside_it_are_sent(site, tmp_path):
    url = site.put(packed(tmp_path, "a", ["cat", "dog"]))
    site.proxy.fault = lambda request: 403 if ".sum" in request.target else None
    with pytest.raises(RecordError, match=r"refuses \S+a\.sum.*records checksum.*\n.*checksums=F"):
        ImageRecordDataset(url, **site.options)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        assert len(ImageRecordDataset(url, checksums=False, **site.options)) == 2
        site.proxy.fault = lambda request: None
        site.remove("a.sum")
        assert len(ImageRecordDataset(url, **site.options)) == 2


@pytest.mark.parametrize("lost", [0, 7, 39])
@pytest.mark.parametrize("step", [1, -1])
def test_an_index_that_has_lost_a_line(http, tmp_path, lost, step):
    path = numbered_rec(tmp_path / "a.rec", 40)
    lines = path.with_suffix(".idx").read_text().splitlines(True)
    path.with_suffix(".idx").write_text("".join((lines[:lost] + lines[lost + 1 :])[::step]))
    url = http.put(path)
    with pytest.raises(RecordError, match=r"a\.idx leaves out the valid record"):
        list(DataLoader(ImageRecordDataset(url), 8))
    assert len(checked_labels(DataLoader(ImageRecordDataset(url, index=url[:-3] + "idx"), 8))) == 39


def test_classes_are_merged(http, tmp_path):
    paths = [packed(tmp_path, "a", ["cat", "dog"]), packed(tmp_path, "b", ["cow", "dog", "hen"])]
    dataset = ImageRecordDataset(list(map(http.put, paths)))
    assert dataset.targets.tolist() == [0, 1, 2, 1, 3]

"""A dataset that was uploaded during an append."""

import shutil

from gluon_records import DataLoader, ImageRecordDataset, RecordWriter

from ..convert.writing.support import before_each_change, seen, write
from ..support import numbered_image, numbered_rec


def test_a_url_hides_an_unfinished_append_until_the_finished_file_is_uploaded(site, tmp_path):
    path, copy = write(tmp_path / "here" / "a.rec", range(2)), tmp_path / "copy" / "a.rec"
    before = seen(path)

    def copy_if_unfinished(name):
        if name == "write" and len(ImageRecordDataset(path)) == 2:
            shutil.copytree(path.parent, copy.parent, dirs_exist_ok=True)

    with before_each_change(copy_if_unfinished):
        write(path, range(2, 5), append=True)
    assert copy.with_suffix(".sum").read_bytes() == path.with_suffix(".sum").read_bytes()
    assert seen(site.put(copy), **site.options) == before
    assert seen(site.put(path), **site.options) == seen(path) != before


def test_a_loader_reads_the_old_records_of_several_urls(http, tmp_path):
    paths = [numbered_rec(tmp_path / f"{name}.rec", 3, 3 * at) for at, name in enumerate("ab")]
    with RecordWriter(paths[0], append=True) as writer:
        writer.add(numbered_image(9), 9)
        dataset = ImageRecordDataset(list(map(http.put, paths)))
    assert next(iter(DataLoader(dataset, 9, num_workers=1)))[1].tolist() == [0, 1, 2, 3, 4, 5]

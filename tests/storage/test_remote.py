"""URLs give what the local file gives."""

import pickle
import re
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gluon_records import (
    DataLoader,
    ImageRecordDataset,
    PairedRecordDataset,
    RecordFileDataset,
    recordio,
)
from gluon_records.cli import main
from gluon_records.engine.rendering import Rendering
from gluon_records.errors import BadRecordError, MissingExtra
from gluon_records.storage import open_storage
from gluon_records.storage.urls import Access, Url

from ..support import (
    MAGIC,
    ROOT,
    checked_labels,
    encode,
    in_fork,
    noise,
    numbered_image,
    numbered_rec,
    offsets_of,
    overwrite,
    run_script,
    same_batches,
    write_images,
    write_payloads,
)
from .support import batches, large_rec


def test_a_url_gives_the_batches_labels_and_state_of_the_file(site, rec, executor):
    local, remote = ImageRecordDataset(rec), ImageRecordDataset(site.put(rec), **site.options)
    for workers in (0, 2):
        assert same_batches(batches(remote, num_workers=workers), batches(local))
    assert np.array_equal(remote[57][0], local[57][0])
    assert remote.labels.tolist() == list(range(100))
    assert DataLoader(remote, 4, seed=0).state_dict() == DataLoader(local, 4, seed=0).state_dict()
    assert same_batches(batches(pickle.loads(pickle.dumps(remote))), batches(local))


def test_decoding_stays_on_the_native_threads(http, tmp_path, monkeypatch):
    dataset = ImageRecordDataset(http.put(large_rec(tmp_path / "a.rec", 50)))
    monkeypatch.setattr(Rendering, "_fetch", lambda *_: pytest.fail("Python took a record"))
    assert sorted(checked_labels(DataLoader(dataset, 8, True))) == list(range(50))


def test_worker_processes_read_after_their_parent_has(s3, rec, start_method):
    remote = ImageRecordDataset(s3.put(rec), **s3.options)
    expected = batches(remote)
    assert same_batches(batches(remote, thread_pool=False, num_workers=1), expected)
    assert same_batches(batches(remote), expected)


def test_a_fork_in_the_middle_of_an_epoch_disturbs_neither(http, tmp_path):
    dataset = ImageRecordDataset(
        http.put(large_rec(tmp_path / "a.rec", 120)).replace("http", "HTTP")
    )
    http.proxy.delay = 0.02
    epoch = iter(DataLoader(dataset, 8))
    first = checked_labels([next(epoch)])
    assert in_fork(lambda: first + checked_labels(epoch) == list(range(120)))
    assert first + checked_labels(epoch) == list(range(120))


def test_a_program_ends_quietly_with_requests_under_way(s3, http, rec, tmp_path):
    source = """
        import os, sys
        from gluon_records import DataLoader, ImageRecordDataset
        epochs = [iter(DataLoader(ImageRecordDataset(url), 4, True)) for url in sys.argv[1:]]
        print([len(next(epoch)[0]) for epoch in epochs], flush=True)
        if not os.fork():
            sys.exit()
        os.wait()
    """
    s3.proxy.delay = http.proxy.delay = 0.02
    out, err = run_script(tmp_path, source, s3.put(rec), http.put(rec))
    assert out == "[4, 4]\n" and not [line for line in err.splitlines() if "fork" not in line]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 70_000), st.integers(0, 9000))), st.booleans())
def test_ranges_are_read_as_slices_would_be(http, tmp_path, ranges, cached):
    data = noise(300, 200, channels=1).tobytes()
    if not (path := tmp_path / "data.bin").exists():
        path.write_bytes(data)
        http.put(path)
    access = Access(cache_dir=str(tmp_path / "cache") if cached else None)
    storage = open_storage([Url(f"{http.root}/data.bin", access)])
    offsets, sizes = np.array(ranges, np.int64).reshape(-1, 2).T.copy()
    expected = [data[offset : offset + size] for offset, size in ranges]
    assert storage.read_ranges(0, offsets, sizes).tobytes() == b"".join(expected)
    for one in (storage, storage.hold(offsets[::2] * 0, offsets[::2], sizes[::2])):
        assert [one.read(0, *span) for span in ranges] == expected


class TestKindsOfData:
    def test_shards_pairs_and_other_formats(self, s3, tmp_path):
        paths = [numbered_rec(tmp_path / f"{n}.rec", 20, first=20 * n) for n in range(3)]
        urls = list(map(s3.put, paths))
        remote = ImageRecordDataset(urls, **s3.options)
        assert same_batches(batches(remote), batches(ImageRecordDataset(paths)))
        masks = [encode(noise(32, 32, n)[..., 0], ".png") for n in range(20)]
        masks = write_images(tmp_path / "masks.rec", masks)
        pairs = PairedRecordDataset(urls[0], s3.put(masks), **s3.options)
        assert same_batches(batches(pairs), batches(PairedRecordDataset(paths[0], masks)))

    def test_raw_records_by_position_and_by_key(self, s3, tmp_path):
        payloads = [b"", *(bytes([n]) * 4 * n**3 + MAGIC * (n % 3) + b"end" for n in range(20))]
        url = s3.put(write_payloads(tmp_path / "a.rec", payloads))
        assert list(RecordFileDataset(url, **s3.options)) == payloads
        reader = recordio.MXIndexedRecordIO(url[:-3] + "idx", url, "r", **s3.options)
        reader = pickle.loads(pickle.dumps(reader))
        assert [reader.read_idx(key) for key in reader.keys[::-1]] == payloads[::-1]

    @pytest.mark.filterwarnings("ignore:.*stops before the end")
    def test_an_index_that_is_elsewhere_shuffled_and_a_subset(self, http, tmp_path):
        path = large_rec(tmp_path / "a.rec", 60)
        lines = path.with_suffix(".idx").read_text().splitlines(True)
        (index := tmp_path / "some.idx").write_text("".join(lines[::-3]))
        expected = batches(ImageRecordDataset(path, index=index))
        for name, its_index in [(http.put(path), index), (path, http.put(index))]:
            assert same_batches(batches(ImageRecordDataset(name, index=its_index)), expected)
        # Each byte counts once, since the loader may have begun on its next epoch.
        fetched = np.zeros(path.stat().st_size, bool)
        for request in http.data_requests():
            fetched[request.start : request.start + request.size] = True
        assert 1 / 3 <= fetched.mean() < 1 / 2

    def test_the_files_beside_it_are_used(self, s3, tmp_path):
        for n in range(12):
            (folder := tmp_path / "photos" / "ab"[n % 2]).mkdir(parents=True, exist_ok=True)
            (folder / f"{n}.jpg").write_bytes(numbered_image(n))
        path = tmp_path / "a.rec"
        assert main(["pack", str(tmp_path / "photos"), str(path)]) == 0
        local = ImageRecordDataset(path)
        names = local.classes, list(local.files)
        overwrite(path, offsets_of(path)[5] + 12, b"\x01")
        remote = ImageRecordDataset(s3.put(path), **s3.options)
        assert (remote.classes, list(remote.files)) == names and names[0] == ["a", "b"]
        with pytest.raises(BadRecordError, match=r"s3://.*a\.rec: record .*\.jpg.* checksum"):
            batches(remote)
        loader = DataLoader(remote, 4, on_error="skip")
        assert len(list(loader)) == 3 and len(loader.skipped) == 1

    def test_image_record_iter(self, mx, s3, rec):
        from gluon_records.gluon import ImageRecordIter

        def read(path):
            options = {
                "path_imgidx": path[:-3] + "idx",
                "data_shape": (3, 16, 16),
                "batch_size": 50,
            }
            return [
                (one.data[0], one.label[0]) for one in ImageRecordIter(path_imgrec=path, **options)
            ]

        assert same_batches(read(s3.put(rec)), read(str(rec)))


class TestRefusals:
    @pytest.mark.parametrize(
        ("kind", "package"), [("s3", "s3fs"), ("s3", "fsspec"), ("http", "aiohttp")]
    )
    def test_a_missing_package_is_named(self, request, monkeypatch, kind, package):
        site = request.getfixturevalue(kind)
        __import__("s3fs")
        monkeypatch.setitem(sys.modules, package, None)
        with pytest.raises(MissingExtra, match=f"pip install {package}.* {kind} extra"):
            ImageRecordDataset(f"{site.root}/a.rec", **site.options)

    def test_wrong_arguments(self, http, rec):
        url = http.put(rec)
        for message, call in {
            "does not know": lambda: ImageRecordDataset("nothing://a/b.rec"),
            "all of one kind": lambda: ImageRecordDataset([url, rec]),
            "give that folder too": lambda: ImageRecordDataset(url, cache_size=5),
            "local folder": lambda: ImageRecordDataset(url, cache_dir=url),
            "cache_size": lambda: ImageRecordDataset(url, cache_dir="x", cache_size=-1),
            "can only be read": lambda: recordio.MXRecordIO(url, "w"),
        }.items():
            with pytest.raises(ValueError, match=message):
                call()


def test_the_manuals_example_runs(s3, rec, tmp_path):
    """It is no `python` block, since tests/test_docs.py has no server to run that against."""
    guide = (ROOT / "docs/guides/buckets.md").read_text()
    (example,) = re.findall(r"```py\n(.*?)```", guide, re.DOTALL)
    source = example.replace("s3://my-bucket/train.rec", s3.put(rec))
    assert "my-bucket" not in source
    out, _ = run_script(tmp_path, source, cwd=tmp_path)
    assert out == "(64, 3, 224, 224)\n(36, 3, 224, 224)\n"

"""URLs give what the local file gives, with few requests."""

import json
import pickle
import re
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gluon_records import (
    DataLoader,
    ImageRecordDataset,
    PairedRecordDataset,
    RecordError,
    RecordFileDataset,
    recordio,
    samplers,
)
from gluon_records import transforms as T
from gluon_records.cli import main
from gluon_records.datasets.rendering import Rendering
from gluon_records.errors import BadRecordError, MissingExtra
from gluon_records.loading.executors import lookahead, threads
from gluon_records.records import catalog
from gluon_records.storage import open_storage, read_ahead
from gluon_records.storage.urls import Access, Url
from tools.benchmarks import servers

from ..support import (
    MAGIC,
    ROOT,
    checked_labels,
    encode,
    eventually,
    floats,
    in_fork,
    noise,
    npy,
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
    monkeypatch.setattr(Rendering, "_alone", lambda *_: pytest.fail("Python took a record"))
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


class TestRequests:
    @pytest.mark.parametrize("count", [10, 2000])
    def test_opening_takes_a_few_whatever_the_size(self, http, tmp_path, count):
        path = write_images(tmp_path / "a.rec", [numbered_image(0).ljust(9000, b"\0")] * count)
        ImageRecordDataset(http.put(path))
        assert len(http.proxy.requests) <= 8
        assert sum(one.size for one in http.data_requests()) < 20_000

    def test_a_batch_is_fetched_at_once_and_each_record_once(self, http, tmp_path):
        dataset = ImageRecordDataset(http.put(large_rec(tmp_path / "a.rec", 128)))
        dataset[0]
        http.data_requests()
        http.proxy.delay, http.proxy.most_at_once = 0.5, 0
        assert (
            len(
                checked_labels(
                    DataLoader(dataset.sample(range(0, 128, 2)), 64, True, num_workers=0)
                )
            )
            == 64
        )
        assert len(http.data_requests()) == 64 and http.proxy.most_at_once > 32

    @pytest.mark.parametrize("workers", [0, 2])
    def test_raw_records_are_fetched_at_once_too(self, http, tmp_path, workers):
        path, rows = large_rec(tmp_path / "a.rec", 128), range(0, 128, 2)
        dataset = RecordFileDataset(http.put(path))
        dataset[0]
        http.data_requests()
        http.proxy.delay, http.proxy.most_at_once = 0.5, 0
        options = {"batchify_fn": list, "num_workers": workers, "thread_pool": True}
        (batch,) = DataLoader(dataset.sample(rows), 64, **options)
        assert list(batch) == list(RecordFileDataset(path).sample(rows))
        assert len(http.data_requests()) == 64 and http.proxy.most_at_once > 32

    def test_blocks_are_read_whole_though_their_records_go_to_many_batches(self, http, tmp_path):
        path = large_rec(tmp_path / "a.rec", 1024)
        dataset = ImageRecordDataset(http.put(path))
        loader = DataLoader(dataset, 8, sampler=samplers.BlockShuffle(512), seed=0, shard=(0, 2))
        assert len(set(checked_labels(loader))) == 512
        whole = [one for one in http.data_requests() if one.size > 20_000]
        assert sum(one.size for one in whole) / len(whole) > 3 * 20_000

    def test_the_parts_of_a_concatenation_are_fetched_ahead(self, http, tmp_path):
        data = pytest.importorskip("torch.utils.data")
        from gluon_records.torch import DataLoader, ImageRecordDataset

        paths = [large_rec(tmp_path / f"{n}.rec", 100, 100 * n) for n in range(3)]
        parts = [ImageRecordDataset(one) for one in (paths[0], *map(http.put, paths[1:]))]
        assert [part[0][1] for part in parts] == [0, 100, 200]
        http.data_requests()
        loader = DataLoader(data.Subset(data.ConcatDataset(parts), range(20, 300)), 8, True)
        assert sorted(checked_labels(loader)) == list(range(20, 300))
        assert len(http.data_requests()) < 100

    def test_no_more_is_fetched_ahead_than_the_limit(self, http, tmp_path, monkeypatch):
        for name in ("AHEAD_BYTES", "MERGING_BYTES"):
            monkeypatch.setattr(read_ahead, name, 1 << 20)
        monkeypatch.setattr(threads, "_FETCHED_BYTES", 1 << 18)
        dataset = ImageRecordDataset(http.put(large_rec(tmp_path / "a.rec", 600)))

        def fetched():
            return sum(one.size for one in http.proxy.requests)

        for number, _ in enumerate(DataLoader(dataset, 4, True, num_workers=2), 1):
            assert number != 20 or eventually(lambda: fetched() > 2.5e6)
            assert fetched() - number * 4 * 21_000 < 4 << 20

    @pytest.mark.parametrize(("large", "size"), [(100, 100_000), (5, 2_000_000)])
    def test_large_records_after_small_ones_are_not_fetched_in_their_numbers(
        self, http, tmp_path, monkeypatch, large, size
    ):
        sizes = [0] * 700 + [size] * large + [0] * 20
        images = [numbered_image(n).ljust(size, b"\0") for n, size in enumerate(sizes)]
        dataset = ImageRecordDataset(http.put(write_images(tmp_path / "a.rec", images)))
        tickets, real = [], read_ahead.Fetcher._start

        def start(fetcher, ticket, later):
            tickets.append(ticket.size)
            real(fetcher, ticket, later)

        monkeypatch.setattr(read_ahead.Fetcher, "_start", start)
        monkeypatch.setattr(catalog, "MOST_FETCHED", 2 << 20)
        monkeypatch.setattr(lookahead, "_KNOWN_BATCHES", 1)  # so that the groups grow early
        assert checked_labels(DataLoader(dataset, 1, num_workers=2)) == list(range(len(sizes)))
        assert max(tickets) <= 2 << 20

    def test_reading_in_order_takes_few(self, http, tmp_path):
        path = large_rec(tmp_path / "a.rec", 200)
        with recordio.MXRecordIO(http.put(path), "r") as reader:
            assert list(iter(reader.read, None)) == list(RecordFileDataset(path))
        assert len(http.data_requests()) < 15

    def test_a_patch_fetches_its_rows_alone(self, http, tmp_path):
        image = floats(400, 300)
        path = write_images(tmp_path / "a.rec", [npy(image)] * 2)
        assert main(["checksum", str(path)]) == 0
        dataset = ImageRecordDataset(http.put(path), -1).transform(T.CropResize(40, 90, 30, 20))
        http.data_requests()
        ((patches, _),) = DataLoader(dataset, 2, num_workers=0)
        assert np.array_equal(patches[1], image[90:110, 40:70])
        assert sum(one.size for one in http.data_requests()) < image.nbytes / 4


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
        assert sum(one.size for one in http.data_requests()) < path.stat().st_size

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


class TestOtherFileSystems:
    def test_an_archive_and_a_file_url(self, http, rec, tmp_path):
        with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
            for one in (rec, rec.with_suffix(".idx")):
                archive.write(one, one.name)
        expected = batches(ImageRecordDataset(rec))
        for archive in (http.put(path := tmp_path / "all.zip"), f"file://{path}", path):
            assert same_batches(
                batches(ImageRecordDataset(f"zip://{rec.name}::{archive}")), expected
            )
        assert same_batches(batches(ImageRecordDataset(f"file://{rec}")), expected)

    def test_https_with_a_private_certificate(self, clean_client, rec, tmp_path, monkeypatch):
        key, certificate = tmp_path / "key", tmp_path / "certificate"
        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:"
        command = [servers._program("bin/openssl"), *(request + servers.HOST).split()]
        subprocess.run([*command, "-keyout", key, "-out", certificate], check=True)
        tls = f"{{port}} ssl; ssl_certificate {certificate}; ssl_certificate_key {key};"
        monkeypatch.setattr(servers, "_NGINX", servers._NGINX.replace("{port};", tls))
        source = """
            import sys
            from gluon_records import DataLoader, ImageRecordDataset
            from tests.support import checked_labels, in_fork
            epoch = iter(DataLoader(ImageRecordDataset(sys.argv[1]), 10))
            next(epoch)
            rest = lambda: checked_labels(epoch) == list(range(10, 100))
            print(in_fork(rest), rest())
        """
        with servers.nginx(rec.parent, tmp_path / "nginx") as server:
            url = f"https://{servers.HOST}:{server.port}/{rec.name}"
            with pytest.raises(RecordError, match="certificate verify failed"):
                ImageRecordDataset(url)
            monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
            assert run_script(tmp_path, source, url)[0] == "True True\n"

    def test_gcsfs(self, web, http, rec, tmp_path):
        """nginx serves the two answers of Google's JSON API that reading takes."""
        folder = web[1] / http.root.rpartition("/")[2]
        for one in (rec, rec.with_suffix(".idx")):
            for part in ("storage", "download/storage"):
                (folder / part / "v1/b/data/o").mkdir(parents=True, exist_ok=True)
            shutil.copy(one, folder / "download/storage/v1/b/data/o")
            about = {
                "bucket": "data",
                "name": one.name,
                "size": one.stat().st_size,
                "generation": "7",
            }
            (folder / "storage/v1/b/data/o" / one.name).write_text(json.dumps(about))
        http.proxy.fault = lambda request: 404 if "prefix=" in request.target else None
        source = """
            import os, sys
            os.environ["GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT"] = "false"  # which ignores the endpoint
            from gluon_records import DataLoader, ImageRecordDataset
            from tests.support import checked_labels
            options = {"token": "anon", "project": "none", "endpoint_url": sys.argv[1]}
            dataset = ImageRecordDataset("gs://data/numbered.rec", storage_options=options)
            print(checked_labels(DataLoader(dataset, 16)) == list(range(100)))
        """
        assert run_script(tmp_path, source, http.root)[0] == "True\n"

    def test_a_signed_url(self, bucket, s3, rec):
        key = s3.put(rec).split("/", 3)[3]
        signed = [
            servers.s3_client(s3.proxy.port).generate_presigned_url(
                "get_object", {"Bucket": servers.BUCKET, "Key": name}
            )
            for name in (key, key[:-3] + "idx")
        ]
        with pytest.raises(RecordError, match=r"numbered\.rec has no index(.|\n)*index="):
            ImageRecordDataset(signed[0])
        with pytest.warns(UserWarning, match="without checksums"):
            dataset = ImageRecordDataset(signed[0], index=signed[1])
        assert checked_labels(DataLoader(dataset, 16)) == list(range(100))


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


@pytest.mark.parametrize("workers", [0, 2])
def test_stats_say_when_the_server_is_the_limit_and_what_to_change(http, tmp_path, workers):
    path = large_rec(tmp_path / "a.rec", 200)
    dataset = ImageRecordDataset(http.put(path), cache_dir=tmp_path / "cache" if workers else None)
    loader = DataLoader(
        dataset.sample(range(0, 200, 1 if workers else 2)), 100, num_workers=workers
    )
    http.proxy.delay = 0.2
    list(loader)
    advice = str(loader.stats())
    assert loader.stats().limit == "reading" and "Storage is the limit" in advice
    assert ("cache_size" in advice) == (workers > 0)
    for words in ("cache_dir", "BlockShuffle", "thread_pool"):
        assert (words in advice) == (workers == 0), words


def test_the_manuals_example_runs(s3, rec, tmp_path):
    """It is no `python` block, since tests/test_docs.py has no server to run that against."""
    guide = (ROOT / "docs/guides/buckets.md").read_text()
    (example,) = re.findall(r"```py\n(.*?)```", guide, re.DOTALL)
    source = example.replace("s3://my-bucket/train.rec", s3.put(rec))
    assert "my-bucket" not in source
    out, _ = run_script(tmp_path, source, cwd=tmp_path)
    assert out == "(64, 3, 224, 224)\n(36, 3, 224, 224)\n"

"""Buckets in other regions, and older versions of objects."""

import functools
import json
import pickle
import re
from urllib.parse import unquote

import pytest

from gluon_records import DataLoader, ImageRecordDataset, RecordError
from gluon_records.cli import main
from tools.benchmarks import servers

from ..support import checked_labels, numbered_rec, run_script
from .conftest import new_proxy
from .imitation import file_in, range_of, serving
from .support import large_rec

REGION = "eu-west-2"


def test_minio_in_another_region(clean_client, rec, tmp_path, monkeypatch):
    running = functools.partial(servers._running, MINIO_SITE_REGION=REGION)
    monkeypatch.setattr(servers, "_running", running)
    monkeypatch.setattr(servers, "REGION", REGION)
    with servers.minio(tmp_path / "minio") as server, new_proxy(server) as proxy:
        client = servers.s3_client(server.port)
        for one in (rec, rec.with_suffix(".idx")):
            client.put_object(Bucket=servers.BUCKET, Key=one.name, Body=one.read_bytes())
        options = {**servers.s3_options(proxy.port), "client_kwargs": {"region_name": "us-west-1"}}
        dataset = ImageRecordDataset(f"s3://{servers.BUCKET}/{rec.name}", storage_options=options)
        assert checked_labels(DataLoader(dataset, 16)) == list(range(100))
        assert REGION in proxy.requests[-1].target  # it still reads from signed URLs


@pytest.mark.parametrize(("status", "has_header"), [(400, True), (301, True), (400, False)])
def test_the_region_that_a_reply_names_is_followed(clean_client, tmp_path, status, has_header):
    large_rec(tmp_path / "a.rec", 40)
    code = "PermanentRedirect" if status == 301 else "AuthorizationQueryParametersError"
    error = f"<Error><Code>{code}</Code><Region>{REGION}</Region></Error>".encode()

    def answer(request):
        if f"/{REGION}/s3/" not in unquote(request.target) + str(request.headers):
            return status, {"x-amz-bucket-region": REGION} if has_header else {}, error
        if "list-type" in request.target:
            return 200, {}, b"<ListBucketResult></ListBucketResult>"
        return file_in(tmp_path, request)

    with serving(answer) as server:
        options = servers.s3_options(server.server_port)
        dataset = ImageRecordDataset("s3://data/a.rec", storage_options=options)
        assert checked_labels(DataLoader(dataset, 8)) == list(range(40))
        assert "X-Amz-Signature" in server.requests[-1].target


def test_an_endpoint_that_does_not_serve_the_region_is_explained(clean_client):
    with serving(lambda request: (301, {"x-amz-bucket-region": REGION}, b"")) as server:
        options = servers.s3_options(server.server_port)
        with pytest.raises(RecordError, match=rf"is in the region {REGION}(.|\n)*endpoint_url"):
            ImageRecordDataset("s3://data/a.rec", storage_options=options)


@pytest.fixture
def versions(bucket, site, tmp_path):
    """The URLs, by extension, of two versions of a dataset whose files have the same sizes."""
    client, name = bucket[1], "versions-" + site.root.rpartition("/")[2]
    client.create_bucket(Bucket=name)
    client.put_bucket_versioning(Bucket=name, VersioningConfiguration={"Status": "Enabled"})

    def put(first):
        (folder := tmp_path / str(first)).mkdir()
        assert main(["checksum", str(large_rec(folder / "a.rec", 8, first))]) == 0
        column = {"name": "class", "classes": [f"from {first}"]}
        (folder / "a.classes.json").write_text(json.dumps({"version": 1, "columns": [column]}))
        return {
            one.suffix: f"s3://{name}/{one.name}?versionId="
            + client.put_object(Bucket=name, Key=one.name, Body=one.read_bytes())["VersionId"]
            for one in folder.iterdir()
        }

    return put(0), put(100)


@pytest.mark.parametrize("site", ["s3", "signing_each"], indirect=True)
class TestVersions:
    def test_each_version_gives_its_own_records(self, site, versions, tmp_path):
        (old, new), options = versions, {**site.options, "cache_dir": tmp_path / "cache"}
        newest = ImageRecordDataset(new[".rec"].partition("?")[0], **options)
        assert checked_labels(DataLoader(newest, 4)) == list(range(100, 108))
        with pytest.warns(UserWarning, match="older version"):
            dataset = ImageRecordDataset(old[".rec"], index=old[".idx"], **options)
            for one in (dataset, pickle.loads(pickle.dumps(dataset))):
                assert checked_labels(DataLoader(one, 4)) == list(range(8))
                assert one.classes is None

    def test_the_files_beside_it_go_with_the_newest_version_only(self, site, versions):
        old, new = versions
        dataset = ImageRecordDataset(new[".rec"], **site.options)
        assert dataset[3][1] == 103 and dataset.classes == ["from 100"]
        with pytest.raises(RecordError, match=r"has no index.*newer version(.|\n)*index="):
            ImageRecordDataset(old[".rec"], **site.options)

    def test_a_version_that_does_not_exist_is_an_error(self, site, versions):
        start = versions[0][".rec"].partition("=")[0]
        for version in ("", "nonsense", "00000000-0000-4000-8000-000000000001"):
            with pytest.raises((RecordError, FileNotFoundError), match=r"a\.rec"):
                ImageRecordDataset(f"{start}={version}", **site.options)


def test_a_server_that_ignores_the_version_is_an_error(clean_client, rec):
    with serving(lambda request: file_in(rec.parent, request)) as server:
        options = servers.s3_options(server.server_port)
        with pytest.raises(RecordError, match="version 'abc', and the server sends another"):
            ImageRecordDataset(f"s3://data/{rec.name}?versionId=abc", storage_options=options)


def test_a_generation_in_googles_bucket(clean_client, tmp_path):
    for generation in (1, 2):
        numbered_rec(tmp_path / f"{generation}.rec", 8, first=10 * generation)

    def answer(request):
        asked = re.search(r"generation=(\d+)", request.target)
        generation = asked[1] if asked else "2"
        if not (path := tmp_path / (generation + request.name[1:])).is_file():
            return 404, {}, b""
        if "alt=media" in request.target:
            return range_of(path.read_bytes(), request)
        about = {"name": request.name, "size": path.stat().st_size, "generation": generation}
        return 200, {}, json.dumps({"bucket": "data", **about}).encode()

    source = """
        import os, sys
        os.environ["GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT"] = "false"  # which ignores the endpoint
        from gluon_records import ImageRecordDataset
        options = {"token": "anon", "project": "none", "endpoint_url": sys.argv[1]}
        for end, index in [("", None), ("#2", None), ("#1", "#1"), ("?generation=1", "#1")]:
            index = index and f"gs://data/a.idx{index}"
            url = f"gs://data/a.rec{end}"
            print(ImageRecordDataset(url, index=index, storage_options=options)[3][1])
    """
    with serving(answer) as server:
        assert run_script(tmp_path, source, server.root)[0].split() == ["23.0"] * 2 + ["13.0"] * 2

"""Archives, HTTPS, Google's buckets and signed URLs."""

import json
import shutil
import subprocess
import zipfile

import pytest

from gluon_records import (
    DataLoader,
    ImageRecordDataset,
    RecordError,
)
from tools.benchmarks import servers

from ..support import (
    checked_labels,
    run_script,
    same_batches,
)
from .support import batches


def test_an_archive_and_a_file_url(http, rec, tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for one in (rec, rec.with_suffix(".idx")):
            archive.write(one, one.name)
    expected = batches(ImageRecordDataset(rec))
    for archive in (http.put(path := tmp_path / "all.zip"), f"file://{path}", path):
        assert same_batches(batches(ImageRecordDataset(f"zip://{rec.name}::{archive}")), expected)
    assert same_batches(batches(ImageRecordDataset(f"file://{rec}")), expected)


def test_https_with_a_private_certificate(clean_client, rec, tmp_path, monkeypatch):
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


def test_gcsfs(web, http, rec, tmp_path):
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


def test_a_signed_url(bucket, s3, rec):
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

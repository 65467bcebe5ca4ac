"""The commands and VerificationDataset, on a server that wants a signed query."""

import json
import pickle
import re
import struct
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gluon_records import RecordError, VerificationDataset

from ..datasets.test_verification import assert_holds, write_bin
from ..support import offsets_of, overwrite
from ..tars.shards import numbered_shards

QUERY = "token=hush"


@pytest.fixture
def url(tmp_path):
    """From the name of a file in `tmp_path` to its signed URL."""

    class Ranges(BaseHTTPRequestHandler):
        def do_GET(self):
            name, _, query = self.path[1:].partition("?")
            if query != QUERY or not (tmp_path / name).is_file():
                return self.send_error(404)
            data = (tmp_path / name).read_bytes()
            first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            part = data[first : last + 1]
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(data)}")
            self.send_header("Content-Length", str(len(part)))
            self.send_header("ETag", f'"{zlib.crc32(data)}"')
            self.end_headers()
            self.wfile.write(part)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield lambda name: f"http://127.0.0.1:{server.server_port}/{name}?{QUERY}"
        server.shutdown()


def test_every_command_reads_a_url_and_keeps_its_secret(cli, pets, tmp_path, url):
    cli("pack", pets, "a.rec")
    write_bin(tmp_path / "lfw.bin")
    overwrite(tmp_path / "a.rec", offsets_of(tmp_path / "a.rec")[10] + 12, struct.pack("<f", 2))
    rec, index, pairs = map(url, ["a.rec", "a.idx", "lfw.bin"])
    for arguments, status, expected in [
        (["info", rec, pairs], 0, "a.sum"),
        (["info", rec, "--json", "--index", index], 0, '"name": "dog"'),
        (["verify", rec, pairs], 1, "(from 'dog/0.jpg') does not match its checksum"),
        (["verify", rec, "--json", "--index", index], 1, '"checksums": true'),
        (["verify", url("missing.rec")], 1, "missing.rec"),
        (["show", rec, "--keys", 11], 0, "key 11: dog/1.jpg"),
        (["show", pairs, "--force"], 0, "8 images"),
        (["extract", rec, "out"], 1, "59 images"),
        (["reindex", rec, "--index", "new.idx"], 0, "59 records, 1 lost"),
        (["reindex", rec], 1, "local file with --index"),
    ]:
        printed = "".join(cli(*arguments, status=status))
        assert expected in printed and "hush" not in printed, arguments
    assert json.loads(cli("verify", pairs, "--json").out)["file"] == pairs.partition("?")[0]


def test_a_verification_set_is_cached_and_can_be_pickled(tmp_path, url):
    path, cache = write_bin(tmp_path / "lfw.bin", protocol=0), tmp_path / "cache"
    dataset = VerificationDataset(url("lfw.bin"), cache_dir=cache, cache_size=1 << 24)
    assert_holds(pickle.loads(pickle.dumps(dataset)))
    assert sum(one.stat().st_size for one in cache.rglob("*") if one.is_file()) > 1000
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(RecordError, match=r"/lfw\.bin is cut short"):
        VerificationDataset(url("lfw.bin"), cache_dir=cache)


@pytest.mark.parametrize(
    "command",
    ["extract a.rec URL", "show a.rec -o URL", "pack URL a.rec", "pack . URL", "im2rec URL ."],
)
def test_a_url_is_refused_where_a_path_is_needed(cli, tmp_path, command):
    words = command.replace("URL", f"http://127.0.0.1:9/a?{QUERY}").split()
    error = cli(*words, status=2).err
    assert "must be a local path" in error and "hush" not in error
    assert not (tmp_path / "http:").exists()


def test_the_commands_take_a_pattern_of_shards(cli, url, tmp_path):
    local, remote = numbered_shards(tmp_path, [3, 2]), url("train-{000..001}.tar")
    printed = [cli("verify", remote), cli("info", remote, status=1)]
    assert "All 2 files passed" in printed[0].out and "reindex" in printed[1].err
    cli("reindex", local)
    printed += [cli(command, remote) for command in ("verify", "info", "show")]
    assert "'txt' in 5" in printed[-2].out and "txt: number 4" in printed[-1].out
    assert "hush" not in str(printed)

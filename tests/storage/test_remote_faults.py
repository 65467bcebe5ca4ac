"""A failing server gives the right bytes or a clear error, and no error shows a secret."""

import itertools
import pickle
import re
import signal
import traceback
import zipfile
from pathlib import Path

import pytest

from gluon_records import DataLoader, ImageFolderDataset, ImageRecordDataset, RecordError, recordio
from gluon_records.cli import main
from gluon_records.errors import ReadError
from gluon_records.storage import network
from gluon_records.storage.urls import Url
from tools.benchmarks import servers

from ..support import checked_labels, eventually, overwrite, same_batches, start_script
from .support import batches, large_rec


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return large_rec(tmp_path_factory.mktemp("large") / "a.rec", 40)


def the_first_time(faults):
    """Each request meets one of the faults, and its repetition does not."""
    seen, faults = set(), itertools.cycle(faults)

    def fault(request):
        known = request in seen
        seen.add(request)
        return None if known else next(faults)

    return fault


def test_faults_that_pass_change_nothing(site, path):
    url, site.proxy.fault = (
        site.put(path),
        the_first_time([500, "drop", "cut", 503, "shorten", 429]),
    )
    assert same_batches(
        batches(ImageRecordDataset(url, **site.options)), batches(ImageRecordDataset(path))
    )


def test_a_stalled_request_is_made_again(site, path, impatient):
    dataset, faults = ImageRecordDataset(site.put(path), **site.options), iter(["stall"])
    site.proxy.fault = lambda request: next(faults, None)
    assert checked_labels(DataLoader(dataset, 8)) == list(range(40))
    assert next(faults, None) is None


@pytest.mark.parametrize("fault", [503, "drop", "cut", "shorten"])
def test_a_lasting_fault_is_an_error_that_is_not_skipped(http, path, fault):
    dataset = ImageRecordDataset(http.put(path))
    dataset[0]
    http.data_requests()
    http.proxy.fault = lambda request: fault
    with pytest.raises(ReadError, match=r"a\.rec cannot be read: .* attempt 10\.\nCheck"):
        dataset[20]
    assert 10 <= len(http.data_requests()) <= 20  # aiohttp tries a dropped connection twice
    with pytest.raises(ReadError, match="cannot be read"):
        list(DataLoader(dataset, 8, on_error="skip"))
    http.proxy.fault = lambda request: None
    assert checked_labels(DataLoader(dataset, 8)) == list(range(40))


def test_a_server_that_never_answers_is_an_error(http, path, impatient, monkeypatch):
    monkeypatch.setattr(network, "_GIVE_UP_SECONDS", 1.5)
    dataset = ImageRecordDataset(http.put(path))
    http.proxy.fault = lambda request: "stall"
    with pytest.raises(ReadError, match="took too long"):
        list(DataLoader(dataset, 8))


def test_a_server_that_ignores_range_is_refused(http, path):
    url = re.sub("/folder", "/no-ranges/folder", http.put(path))
    with pytest.raises(ReadError, match="does not send the Range"):
        ImageRecordDataset(url)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (rb"bytes \d+-", b"bytes 4-", "does not send the Range"),
        (rb"206 Partial Content", b"200 OK", "does not send the Range"),
        (rb"Content-Range", b"Other", "does not send the Range"),
        (rb"Server: \S+", b"Content-Encoding: gzip", "compressed"),
    ],
)
def test_a_reply_that_is_not_the_range_is_refused(http, path, old, new, message):
    dataset = ImageRecordDataset(http.put(path))
    http.proxy.fault = lambda request: lambda head: re.sub(old, new, head)
    with pytest.raises(ReadError, match=message):
        dataset[20]


def test_what_is_missing_is_named(site, path, tmp_path):
    url = site.put(path)
    with pytest.raises(FileNotFoundError, match=r"/b\.rec"):
        ImageRecordDataset(url.replace("a.rec", "b.rec"), **site.options)
    with pytest.raises(FileNotFoundError, match=r"/b\.idx"):
        ImageRecordDataset(url, index=url.replace("a.rec", "b.idx"), **site.options)
    (tmp_path / "empty.rec").touch()
    with pytest.raises(RecordError, match="is empty"):
        ImageRecordDataset(site.put(tmp_path / "empty.rec"), **site.options)
    dataset = ImageRecordDataset(url, **site.options)
    site.remove("a.idx")
    with pytest.raises(RecordError, match=r"has no index: .*a\.idx(.|\n)*gluon-records reindex"):
        ImageRecordDataset(url, **site.options)
    site.remove("a.rec")
    with pytest.raises(RecordError, match="deleted while open"):
        dataset[20]


@pytest.mark.parametrize("count", [40, 10])
def test_an_object_that_is_replaced_is_an_error(site, path, tmp_path, count):
    dataset = ImageRecordDataset(site.put(path), **site.options)
    epoch = iter(DataLoader(dataset, 8, num_workers=0, on_error="skip"))
    assert checked_labels([next(epoch), next(epoch)]) == list(range(16))
    site.put(large_rec(tmp_path / "a.rec", count, first=100))
    with pytest.raises(RecordError, match="replaced while open"):
        next(epoch)


def test_an_epoch_that_was_fetched_before_the_change_ends_in_an_error(http, path, tmp_path):
    epoch = iter(DataLoader(ImageRecordDataset(http.put(path)), 20))
    next(epoch)
    http.put(large_rec(tmp_path / "a.rec", 40, first=100))
    with pytest.raises(RecordError, match="replaced while open"):
        next(epoch)


def test_a_file_beside_it_is_absent_if_refused_but_not_if_the_server_fails(http, path):
    url = http.put(path)
    for status in (400, 403):
        http.proxy.fault = lambda request: status if ".sum" in request.target else None  # noqa: B023
        with pytest.warns(UserWarning, match=r"refuses \S+a\.sum, so .* without checksums") as all_:
            assert len(ImageRecordDataset([url] * 20)) == 800
        assert len(all_) == 1
    status = 500
    with pytest.raises(ReadError, match=r"a\.sum cannot be read"):
        ImageRecordDataset(url)


@pytest.mark.parametrize("status", [403, 503])
def test_a_fault_that_passes_does_not_lose_the_checksums(site, tmp_path, status):
    path, faults = large_rec(tmp_path / "a.rec", 8), iter([status] * 2)
    assert main(["checksum", str(path)]) == 0
    overwrite(path, 20_032 * 3 + 12, b"\x01")
    site.proxy.fault = lambda request: next(faults, None) if ".sum" in request.target else None
    with pytest.raises(RecordError, match="does not match its checksum"):
        ImageRecordDataset(site.put(path), **site.options)[3]


def test_refused_class_names_are_warned_of(http, path):
    http.proxy.fault = lambda request: 403 if ".classes" in request.target else None
    with pytest.warns(UserWarning, match="no class names are used"):
        assert ImageRecordDataset(http.put(path)).classes is None


def test_ctrl_c_ends_the_opening_of_many_files(http, path, tmp_path):
    source = """
        import signal, sys
        from gluon_records import ImageRecordDataset
        from gluon_records.storage import clients
        signal.signal(signal.SIGINT, signal.default_int_handler)
        clients.STALL_SECONDS = 1000
        ImageRecordDataset([sys.argv[1]] * 40)
    """
    http.proxy.fault = lambda request: "stall" if ".idx" in request.target else None
    with start_script(tmp_path, source, http.put(path)) as process:
        try:
            assert eventually(lambda: len(http.proxy.requests) >= 40 + 16, 100)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[1].endswith("KeyboardInterrupt\n")
        finally:
            process.kill()


def test_an_archive_that_is_replaced_is_an_error_and_can_be_opened_again(site, tmp_path):
    def put(first, size):
        path = large_rec(tmp_path / "a.rec", 40, first, size)
        with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
            for one in (path, path.with_suffix(".idx")):
                archive.write(one, one.name)
        url = "zip://a.rec::" + site.put(tmp_path / "all.zip")
        return ImageRecordDataset(
            url, storage_options={"s3": site.options.get("storage_options", {})}
        )

    old, new = put(0, 20_000), put(100, 10_000)
    with pytest.raises(RecordError, match="replaced while open"):
        old[20]
    assert new[20][1] == 120


def test_a_url_where_it_cannot_be_used_is_explained_without_its_secrets(http):
    url = http.root.replace("://", "://me:hush@") + "?token=hush"
    for remedy, call in {
        "needs a local folder": lambda: ImageFolderDataset(url),
        "Give a URL as a str": lambda: ImageRecordDataset(Path(url)),
    }.items():
        assert remedy in (text := shown(call)) and http.root in text and "hush" not in text


def shown(call):
    """All that an error can show: its traceback with every cause, and its pickle."""
    with pytest.raises(Exception) as caught:
        call()
    error = caught.value
    assert error.__context__ is None or "hush" not in repr(error.__context__)
    lines = traceback.format_exception(type(error), error, None)
    return "".join(lines) + repr(pickle.dumps(error))


def test_a_refused_login_is_an_error(s3, path):
    url, options = s3.put(path), s3.options["storage_options"]
    endpoint = {name: options[name] for name in ("endpoint_url", "client_kwargs")}
    for wrong in ({**options, "secret": "hush-hush"}, {**endpoint, "anon": True}):
        text = shown(lambda: ImageRecordDataset(url, storage_options=wrong))  # noqa: B023
        assert re.search(r"Access to s3://\S+a\.rec was refused(.|\n)*storage_options", text)
        assert "hush" not in text


@pytest.mark.parametrize("moment", ["reading", "opening"])
def test_a_bucket_that_begins_to_refuse_signed_urls_is_still_read(s3, path, tmp_path, moment):
    url = s3.put(path)
    dataset = ImageRecordDataset(url, **s3.options)
    assert dataset[20][1] == 20 and "X-Amz-Signature" in s3.data_requests()[-1].target
    s3.proxy.fault = lambda request: 403 if "X-Amz-Signature" in request.target else None
    if moment == "opening":
        dataset = ImageRecordDataset(url, **s3.options)
    assert checked_labels(DataLoader(dataset, 8, num_workers=0)) == list(range(40))
    s3.data_requests()
    s3.put(large_rec(tmp_path / "a.rec", 40, first=100))
    with pytest.raises(RecordError, match="replaced while open"):
        dataset[20]
    assert not any("X-Amz-Signature" in one.target for one in s3.proxy.requests)


def test_one_refused_object_leaves_the_others_their_signed_urls(s3, path):
    s3.proxy.fault = lambda request: 403 if ".sum" in request.target else None
    with pytest.warns(UserWarning, match="without checksums"):
        dataset = ImageRecordDataset(s3.put(path), **s3.options)
    assert dataset[20][1] == 20 and "X-Amz-Signature" in s3.data_requests()[-1].target


def test_no_message_state_or_cache_name_has_a_secret(http, s3, tmp_path):
    path, cache = large_rec(tmp_path / "a.rec", 40), tmp_path / "cache"
    overwrite(path, 20_032 * 20, b"junk")
    url = http.put(path).replace("://", "://me:hush@") + "?token=hush%2F&X-Amz-Signature=hush"
    dataset = ImageRecordDataset(url, cache_dir=cache)
    assert all(one.target.endswith(url.partition("?")[2]) for one in http.proxy.requests)
    texts = [shown(lambda: dataset[20]), repr(DataLoader(dataset, 4).state_dict())]
    texts += [shown(lambda: ImageRecordDataset(url.replace("a.rec", "b.rec")))]
    texts += [shown(lambda: recordio.MXIndexedRecordIO(url, url, "r"))]
    texts += [shown(lambda: ImageRecordDataset(url, storage_options={"no_such_option": 1}))]
    in_bucket = ImageRecordDataset(s3.put(path), **s3.options)
    for fault in (403, 400, 500, "drop", lambda head: b"nonsense\r\n\r\n"):
        http.proxy.fault = s3.proxy.fault = lambda request: fault  # noqa: B023
        texts += [shown(lambda: one[30]) for one in (dataset, in_bucket)]  # noqa: B023
    assert all("a.rec" in text or "b.rec" in text for text in texts)
    everything = "".join(texts) + repr(list(cache.rglob("*")))
    assert not re.search(f"hush|X-Amz-|{servers.SECRET}|{servers.KEY}", everything)


@pytest.mark.parametrize(
    ("address", "name", "index"),
    [
        ("https://me:pw@h/a.rec?s=1#x", "https://h/a.rec", "https://me:pw@h/a.idx?s=1"),
        (
            "https://h:80/v@2/a.rec?s=a.b/c",
            "https://h:80/v@2/a.rec",
            "https://h:80/v@2/a.idx?s=a.b/c",
        ),
        ("s3://k:p/w@b/a.rec?versionId=3", "s3://b/a.rec", "s3://k:p/w@b/a.idx"),
        ("S3://b/x#1.y/a", "s3://b/x#1.y/a", "s3://b/x#1.y/a.idx"),
        (
            "zip://a.rec::https://h/b.zip?s=1",
            "zip://a.rec::https://h/b.zip",
            "zip://a.idx::https://h/b.zip?s=1",
        ),
    ],
)
def test_the_name_of_a_url_and_the_index_beside_it(address, name, index):
    assert (Url(address), Url(address).beside(".idx").address) == (name, index)

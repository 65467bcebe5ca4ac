"""A hub that redirects to signed URLs on another server."""

import zipfile
from types import SimpleNamespace

import pytest

from gluon_records import DataLoader, ImageRecordDataset, RecordError
from tools.benchmarks import servers

from ..support import checked_labels, in_fork
from .imitation import file_in, serving
from .support import large_rec

# aiohttp would rewrite each of these escapes.
QUERY = "disposition=filename*%3DUTF-8%27%27a%3B+b&Signature=%2f%7E%41~_"
LOGIN = {"headers": {"Authorization": "Bearer hush", "X-Api": "hush"}}


@pytest.fixture
def sites(tmp_path, clean_client):
    large_rec(tmp_path / "a.rec", 40)
    state = SimpleNamespace(period=0, expired=403, status=302)

    def from_cdn(request):
        if request.method != "GET" or not request.target.endswith(f"?{QUERY}&p={state.period}"):
            return state.expired, {}, b""
        return file_in(tmp_path, request)

    def from_hub(request):
        if not (tmp_path / request.name).exists():
            return 404, {}, b""
        location = f"{state.cdn.root}/{request.name}?{QUERY}&p={state.period}"
        return state.status, {"Location": location}, b""

    with serving(from_cdn) as state.cdn, serving(from_hub) as state.hub:
        state.url = f"{state.hub.root}/a.rec"
        state.asked = lambda: sum(request.name == "a.rec" for request in state.hub.requests)
        yield state


def read_apart(dataset, first):
    """With a request for each record, all at once."""
    rows = list(range(first, 40, 4))
    assert checked_labels(DataLoader(dataset, batch_sampler=[rows], num_workers=0)) == rows


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_signed_url_is_kept_byte_for_byte_and_used_again(sites, status):
    sites.status = status
    dataset = ImageRecordDataset(sites.url)
    assert [dataset[n][1] for n in range(0, 40, 4)] == list(range(0, 40, 4))
    assert sites.asked() == 1 and {request.method for request in sites.cdn.requests} == {"GET"}


@pytest.mark.parametrize("expired", [400, 401, 403, 404, 410])
def test_one_request_renews_a_signed_url_that_has_expired(sites, expired):
    dataset = ImageRecordDataset(sites.url)
    sites.period, sites.expired = 1, expired
    read_apart(dataset, 1)
    assert sites.asked() <= 3  # to open it, to renew it, and at the end of the epoch


def test_one_request_finds_the_signed_url_in_a_new_process(sites):
    dataset = ImageRecordDataset(sites.url)
    assert in_fork(lambda: read_apart(dataset, 1) is None)
    assert sites.asked() <= 3


def test_an_object_that_is_replaced_behind_a_redirect_is_an_error(sites, tmp_path):
    dataset = ImageRecordDataset(sites.url)
    large_rec(tmp_path / "a.rec", 40, first=100)
    with pytest.raises(RecordError, match="replaced while open"):
        dataset[20]


@pytest.mark.parametrize(
    "options",
    [
        LOGIN,
        {"client_kwargs": LOGIN},
        {"cookies": {"session": "hush"}},
        {"client_kwargs": {"cookies": {"session": "hush"}}},
    ],
)
def test_no_login_goes_to_another_origin(sites, options):
    read_apart(ImageRecordDataset(sites.url, storage_options=options), 1)
    assert all("hush" in str(request.headers) for request in sites.hub.requests)
    assert sites.cdn.requests and "hush" not in str(
        [str(one) + str(one.headers) for one in sites.cdn.requests]
    )


@pytest.mark.parametrize("location", ["moved/{}", "/moved/{}", "{root}/moved/{}"])
def test_the_login_follows_a_redirect_on_its_own_server(sites, tmp_path, location):
    def answer(request):
        if request.target.startswith("/moved/"):
            return file_in(tmp_path, request)
        return 307, {"Location": location.format(request.name, root=sites.hub.root)}, b""

    sites.hub.answer = answer
    url, options = sites.url.replace("://", "://me:pw@"), {"headers": {"X-Api": "hush"}}
    read_apart(ImageRecordDataset(url, storage_options=options), 1)
    logins = {(one.headers["X-Api"], one.headers["Authorization"]) for one in sites.hub.requests}
    assert logins == {("hush", "Basic bWU6cHc=")}


@pytest.mark.parametrize("other", ["https://h:80/a", "http://g/a", "http://h:81/a"])
def test_another_scheme_host_or_port_is_another_origin(other):
    from yarl import URL

    from gluon_records.storage.redirects import origin

    assert origin(URL("http://h/a")) == origin(URL("http://me@H:80/b")) != origin(URL(other))


def test_a_redirect_that_leads_nowhere_is_explained(sites):
    for location, message in {
        "/a.rec": "redirected more than 10 times",
        "file:///a.rec": "other than a web server",
        f"{sites.cdn.root}/a.rec?sig=hush": f"redirects to {sites.cdn.root}, which answered 403",
    }.items():
        sites.hub.answer = lambda request: (302, {"Location": location}, b"")  # noqa: B023
        with pytest.raises(RecordError, match=message) as caught:
            ImageRecordDataset(sites.url)
        assert "hush" not in str(caught.value)


def test_an_archive_behind_a_redirect(sites, tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name in ("a.rec", "a.idx"):
            archive.write(tmp_path / name, name)
    url = f"zip://a.rec::{sites.hub.root}/all.zip"
    dataset = ImageRecordDataset(url, storage_options={"http": LOGIN})
    sites.period = 1
    read_apart(dataset, 1)
    assert in_fork(lambda: read_apart(dataset, 2) is None)
    assert not any("hush" in str(request.headers) for request in sites.cdn.requests)


def test_a_redirect_to_a_real_bucket(sites, s3, rec):
    folder, client = s3.put(rec).split("/")[3], servers.s3_client(s3.proxy.port)

    def answer(request):
        where = {"Bucket": servers.BUCKET, "Key": f"{folder}/{request.name}"}
        where["ResponseContentDisposition"] = "inline; filename*=UTF-8''a"
        return 302, {"Location": client.generate_presigned_url("get_object", where)}, b""

    sites.hub.answer = answer
    dataset = ImageRecordDataset(f"{sites.hub.root}/{rec.name}", storage_options=LOGIN)
    assert checked_labels(DataLoader(dataset, 16)) == list(range(100))

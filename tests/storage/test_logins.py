"""No pickle holds a login, but for the one that starts a worker process."""

import copy
import pickle

import pytest

from gluon_records import (
    DataLoader,
    ImageRecordDataset,
    PairedRecordDataset,
    RecordError,
    RecordFileDataset,
    VerificationDataset,
    recordio,
)
from gluon_records.storage import urls
from gluon_records.storage.urls import Access, Url
from tools.benchmarks import servers

from ..support import as_numpy, checked_labels, numbered_image, numbered_rec, run_script
from .imitation import file_in, serving

HEADERS = {"headers": {"X-Api": "hush"}}
BASIC = "bWU6aHVzaA=="  # me:hush
ALL = list(range(12))


@pytest.fixture
def private(tmp_path, clean_client):
    """A server that wants "hush" somewhere in each request."""
    numbered_rec(tmp_path / "a.rec", 12)
    images = [numbered_image(n) for n in range(4)]
    (tmp_path / "faces.bin").write_bytes(pickle.dumps((images, [True, False])))

    def answer(request):
        text = f"{request.target} {request.headers}"
        return file_in(tmp_path, request) if "hush" in text or BASIC in text else (401, {}, b"")

    with serving(answer) as server:
        yield server


@pytest.fixture(params=["headers", "password", "signature", "unknown parameter"])
def login(request, private):
    """The URL of a.rec, and the options to open it with."""
    url = f"{private.root}/a.rec"
    return {
        "headers": (url, {"storage_options": HEADERS}),
        "password": (url.replace("://", "://me:hush@"), {}),
        "signature": (f"{url}?X-Amz-Signature=hush", {}),
        "unknown parameter": (f"{url}?s=hush", {}),
    }[request.param]


@pytest.fixture
def elsewhere(monkeypatch):
    """Unpickles as a process does that has opened nothing."""

    def loads(pickled):
        monkeypatch.setattr(urls, "_opened", {})
        return pickle.loads(pickled)

    return loads


def dumps(value):
    pickled = pickle.dumps(value)
    assert b"hush" not in pickled and BASIC.encode() not in pickled
    assert servers.SECRET.encode() not in pickled and servers.KEY.encode() not in pickled
    return pickled


def test_nothing_is_pickled_with_its_login(login):
    url, options = login
    index = url.replace(".rec", ".idx")
    dataset = ImageRecordDataset(url, **options)
    assert dataset.filename == url
    loader = DataLoader(dataset, 4)
    assert checked_labels(loader) == ALL
    with pytest.raises(RecordError) as caught:
        recordio.MXIndexedRecordIO(url, url, "r", **options)
    for one in (
        *(dataset, dataset.filename, dataset.take(3), dataset.cache(1 << 20), dataset.files),
        *(loader, loader.state_dict(), caught.value, copy.copy(dataset), copy.deepcopy(dataset)),
        RecordFileDataset([url, url], index=(index, index), **options),
        RecordFileDataset(url.encode(), **options),
        PairedRecordDataset(url, url, target="image", **options),
        VerificationDataset(url.replace("a.rec", "faces.bin"), **options),
        recordio.MXRecordIO(url, "r", **options),
        recordio.MXIndexedRecordIO(index, url, "r", **options),
    ):
        assert type(pickle.loads(dumps(one))).__name__ in (type(one).__name__, "str")
    assert checked_labels(pickle.loads(dumps(loader))) == ALL


def test_mxnets_iterator_is_pickled_without_its_login(mx, login):
    from gluon_records.gluon import ImageRecordIter

    url, options = login
    paths = {"path_imgrec": url, "path_imgidx": url.replace(".rec", ".idx")}
    iterator = ImageRecordIter(**paths, data_shape=(3, 8, 8), batch_size=12, **options)
    assert as_numpy(pickle.loads(dumps(iterator)).next().label[0]).tolist() == ALL


def test_a_copy_keeps_its_own_login(login, monkeypatch):
    url, options = login
    dataset, reader = ImageRecordDataset(url, **options), recordio.MXRecordIO(url, "r", **options)
    first = reader.read()
    for duplicate in (copy.copy, copy.deepcopy):
        monkeypatch.setattr(urls, "_opened", {})
        assert duplicate(dataset).filename == url
        assert checked_labels(DataLoader(duplicate(dataset), 4)) == ALL
        monkeypatch.setattr(urls, "_opened", {})
        assert duplicate(reader).read() == first


def test_without_its_login_it_loads_and_says_how_to_give_one(login, elsewhere):
    url, options = login
    faces = VerificationDataset(url.replace("a.rec", "faces.bin"), **options)
    pickled = dumps({"weights": 5, "sets": [ImageRecordDataset(url, **options), faces]})
    pickled_reader = dumps(recordio.MXRecordIO(url, "r", **options))
    checkpoint = elsewhere(dumps(elsewhere(pickled)))
    dataset, faces = checkpoint["sets"]
    assert checkpoint["weights"] == 5
    for use in (lambda: dataset[0], lambda: len(faces), lambda: pickle.loads(pickled_reader)):
        with pytest.raises(RecordError, match=r"holds no login.*401(.|\n)*storage_options"):
            use()
    ImageRecordDataset(url, **options)
    assert checked_labels(DataLoader(dataset, 4)) == ALL


def test_a_login_is_found_in_fsspecs_configuration(private, elsewhere, monkeypatch):
    import fsspec.config

    pickled = dumps(ImageRecordDataset(f"{private.root}/a.rec", storage_options=HEADERS))
    dataset = elsewhere(pickled)
    monkeypatch.setitem(fsspec.config.conf, "http", HEADERS)
    assert checked_labels(DataLoader(dataset, 4)) == ALL


def test_another_program_finds_a_buckets_keys_in_its_environment(s3, rec, tmp_path, monkeypatch):
    dataset = ImageRecordDataset(s3.put(rec), **s3.options)
    (tmp_path / "checkpoint").write_bytes(dumps(dataset))
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{servers.HOST}:1")  # the pickle's is used
    source = """
        import os, pickle, sys
        from gluon_records import RecordError
        secret = os.environ["AWS_SECRET_ACCESS_KEY"]
        os.environ["AWS_SECRET_ACCESS_KEY"] = "wrong"
        dataset = pickle.load(open(sys.argv[1], "rb"))
        try:
            dataset[7]
        except RecordError as error:
            print("AWS_SECRET_ACCESS_KEY" in str(error))
        os.environ["AWS_SECRET_ACCESS_KEY"] = secret
        print(dataset[7][1])
    """
    assert run_script(tmp_path, source, tmp_path / "checkpoint")[0] == "True\n7.0\n"


def test_urls_that_differ_in_their_query_are_not_mixed_up(tmp_path, clean_client):
    files = {str(n): numbered_rec(tmp_path / f"{n}.rec", 2, first=n) for n in (1, 2)}

    def answer(request):
        name = request.target.partition("id=")[2][0] + request.name[1:]
        return file_in(tmp_path, request._replace(target=name))

    with serving(answer) as server:
        readers = [recordio.MXRecordIO(f"{server.root}/a.rec?id={n}&sig=hush", "r") for n in files]
        records = [reader.read() for reader in pickle.loads(dumps(readers))]
    assert [recordio.unpack(record)[0].label for record in records] == [1, 2]


def test_an_older_pickle_opens_with_its_login_and_is_saved_again_without(login, monkeypatch):
    url, options = login
    dataset = ImageRecordDataset(url, **options)
    with monkeypatch.context() as older:
        older.setattr(Url, "__reduce__", lambda self: (Url, (self.address, self.access)))
        older.delattr(Access, "__reduce__")
        older.setitem(vars(dataset), "filename", str(url))  # as plain text
        pickled = pickle.dumps(dataset)
    assert b"hush" in pickled
    monkeypatch.setattr(urls, "_opened", {})
    dataset = pickle.loads(pickled)
    assert dataset.filename == url and dataset[3][1] == 3
    dumps(dataset)


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ({"key": "a", "secret": "b", "token": "c", "anon": False}, {"anon": False}),
        ({"token": "anon", "project": "p"}, {"token": "anon", "project": "p"}),
        ({"token": {"client_id": 5}, "password": 1234, "port": 22}, {"port": 22}),
        ({"endpoint_url": "http://me:pw@h"}, {"endpoint_url": "http://h"}),
        ({"proxy": "http://me:pw@h", "params": {"n": 5}, "anything": "else"}, {}),
        (
            {"s3": {"client_kwargs": {"region_name": "r", "aws_session_token": "t"}}},
            {"s3": {"client_kwargs": {"region_name": "r"}}},
        ),
    ],
)
def test_which_options_are_pickled(given, kept):
    assert pickle.loads(pickle.dumps(Access(given))).storage_options == kept


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize("framework", ["torch", "mxnet"])
def test_worker_processes_get_the_login(private, tmp_path, request, framework, method):
    request.getfixturevalue("mx") if framework == "mxnet" else pytest.importorskip("torch")
    source = """
        import multiprocessing, pickle, sys
        import gluon_records

        if __name__ == "__main__":
            url, framework, method = sys.argv[1:]
            multiprocessing.set_start_method(method)
            if framework == "torch":
                from torch.utils.data import DataLoader
                from gluon_records.torch import ImageRecordDataset
            else:
                from mxnet.gluon.data import DataLoader
                from gluon_records.gluon import ImageRecordDataset
            options = {"storage_options": {"headers": {"X-Api": "hush"}}}
            theirs = pickle.loads(pickle.dumps(ImageRecordDataset(url, **options)))
            ours = gluon_records.ImageRecordDataset(url, **options)
            for loader in (
                DataLoader(theirs.transform_first(id), 4, num_workers=1),
                gluon_records.DataLoader(ours, 4, num_workers=1, thread_pool=False),
            ):
                print(sum(label.shape[0] for _, label in loader))
    """
    url = f"{private.root}/a.rec"
    assert run_script(tmp_path, source, url, framework, method)[0] == "12\n12\n"


def test_a_checkpoint_of_lightning_has_no_login(private, tmp_path):
    lightning, torch = pytest.importorskip("lightning"), pytest.importorskip("torch")
    from gluon_records.torch import ImageRecordDataset

    class Model(lightning.LightningModule):
        def __init__(self, dataset):
            super().__init__()
            self.save_hyperparameters()

    dataset = ImageRecordDataset(f"{private.root}/a.rec?sig=hush", storage_options=HEADERS)
    trainer = lightning.Trainer(logger=False, accelerator="cpu", default_root_dir=tmp_path)
    trainer.strategy.connect(model := Model(dataset))
    trainer.save_checkpoint(path := tmp_path / "last.ckpt")
    lightning.pytorch.core.saving.save_hparams_to_yaml(tmp_path / "hparams.yaml", model.hparams)
    assert b"hush" not in path.read_bytes() + (tmp_path / "hparams.yaml").read_bytes()
    assert len(torch.load(path, weights_only=False)["hyper_parameters"]["dataset"]) == 12

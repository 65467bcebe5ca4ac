"""Tar shards behind URLs."""

import pickle

import pytest

from gluon_records import DataLoader, ImageTarDataset, RecordError
from gluon_records import transforms as T

from ..convert.conftest import cli
from ..support import noise, npy, numbered_image, same_batches
from ..tars.shards import caption, numbered_shards, write_tar
from .support import CROP, batches

__all__ = ["cli"]


def upload(site, folder, pattern):
    for path in folder.glob(pattern):
        site.write(path.name, path)
    return f"{site.root}/train-{{000..001}}.tar"


def data_requests(site):
    requests, site.proxy.requests = site.proxy.requests, []
    return [one for one in requests if one.target.endswith(".tar") and one.size > 1]


@pytest.mark.parametrize("where", ["http", "s3"])
def test_urls_give_the_batches_of_local_shards(request, where, cli, tmp_path, executor):
    site, local = request.getfixturevalue(where), numbered_shards(tmp_path, [20, 13])
    cli("checksum", local)
    remote = ImageTarDataset(upload(site, tmp_path, "train-*"), **site.options)
    assert same_batches(batches(remote), batches(ImageTarDataset(local)))
    assert remote.column("txt") == list(map(caption, range(33)))
    assert remote.sizes.tolist() == [[32, 32]] * 33 and remote.keys[32] == "00032"
    assert pickle.loads(pickle.dumps(remote))[32][1] == 32


def test_the_error_gives_a_command_that_makes_local_indexes(http, cli, tmp_path, executor):
    numbered_shards(tmp_path, [20, 13], image_size=20_000)
    url = upload(http, tmp_path, "*.tar")
    with pytest.raises(RecordError, match=r"reindex \S+train-000.tar\S* --index indexes/") as error:
        ImageTarDataset(url + "?token=hush")
    assert "hush" not in str(error.value)
    assert "--index indexes/" in cli("reindex", url, status=1).err
    data_requests(http)
    cli("reindex", url, "--index", "indexes/")
    assert len(data_requests(http)) <= 6
    assert ImageTarDataset(url, index="indexes/").labels.tolist() == list(range(33))
    upload(http, tmp_path / "indexes", "*")
    assert len(ImageTarDataset(tmp_path / "train-001.tar", index=f"{http.root}/")) == 13


@pytest.mark.parametrize("workers", [0, 2])
def test_a_sample_costs_one_request_and_a_cached_one_none(http, cli, tmp_path, executor, workers):
    cli("reindex", numbered_shards(tmp_path, [30, 30], image_size=20_000))
    dataset = ImageTarDataset(upload(http, tmp_path, "train-*"), "txt")
    dataset[0]  # the first read looks at a sample of the images
    apart = dataset.sample(range(1, 60, 3))
    for view, requests in [(apart, [20, 20]), (apart.cache(1 << 20), [20, 0])]:
        for expected in requests:
            data_requests(http)
            with DataLoader(view.transform(CROP), 5, num_workers=workers) as loader:
                captions = [text for _, texts in loader for text in texts]
            assert captions == list(map(caption, range(1, 60, 3)))
            found = data_requests(http)
            if workers:  # which have begun on the next epoch
                assert len(set(found)) == 20 and all(one.size > 20_000 for one in found)
                break
            assert len(found) == expected


def test_only_the_needed_rows_of_an_array_are_fetched(http, cli, tmp_path):
    array = noise(1000, 1000)
    tar = write_tar(tmp_path / "a.tar", [("a.npy", npy(array)), ("a.txt", b"noise")])
    cli("reindex", tar)
    upload(http, tmp_path, "a.*")
    dataset = ImageTarDataset(f"{http.root}/a.tar", "txt", flag=1)
    image, text = dataset.transform(T.CenterCrop(10))[0]
    assert (image == array[495:505, 495:505]).all() and text == "noise"
    assert sum(one.size for one in data_requests(http)) < array.nbytes / 10


def test_a_json_label_of_an_unforeseen_type_is_an_error_and_not_rounded(http, cli, tmp_path):
    scores = [0.5 if number == 1 else number for number in range(600)]  # opening skips the second
    members = []
    for number, score in enumerate(scores):
        members += [(f"{number}.jpg", numbered_image(0)), (f"{number}.json", str(score).encode())]
    cli("reindex", write_tar(tmp_path / "scores.tar", members))
    upload(http, tmp_path, "scores.tar*")
    dataset = ImageTarDataset(f"{http.root}/scores.tar", "json")
    assert dataset[2][1] == 2
    with pytest.raises(ValueError, match=r"has the label 0\.5.*label=None"):
        dataset[1]
    unlabelled = ImageTarDataset(f"{http.root}/scores.tar", None)
    assert unlabelled.column("json").tolist() == scores
    assert unlabelled.as_dict(pixels="image", score="json")[1]["score"] == 0.5

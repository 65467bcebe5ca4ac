"""What is read from each kind of object. Each function yields (field, value) pairs."""

import numpy as np

from gluon_records import DataLoader, RecordError
from gluon_records import transforms as T

from ..case import fields
from ..inputs import pattern


def batches(dataset, api, folder):
    """Through a loader, because a PyTorch dataset's own samples have changed type."""
    yield "length", len(dataset)
    with api.DataLoader(dataset, 1, shuffle=True, num_workers=0, seed=7) as loader:
        for batch in loader:
            yield from fields(batch)


def samples(dataset, api, folder):
    yield from batches(dataset, api, folder)
    if api.DataLoader is DataLoader:
        np.random.seed(5)
        yield from zip(("data", "label"), dataset[len(dataset) - 1])


def samples_and(*attributes):
    def read(dataset, api, folder):
        yield from samples(dataset, api, folder)
        for name in attributes:
            yield name, getattr(dataset, name)

    return read


def records(dataset, api, folder):
    for index in range(len(dataset)):
        yield "records", np.frombuffer(dataset[index], np.uint8)


def step(step, api, folder):
    """In a dataset, where it is fused."""
    dataset = api.ImageRecordDataset(folder / "mixed.rec").take(5)
    yield from batches(dataset.transform(step), api, folder)


def step_and_call(transform, api, folder):
    yield from step(transform, api, folder)
    np.random.seed(11)
    yield "data", transform(pattern(45, 37, 3, 256).astype(np.uint8))


def epochs(loader, api, folder):
    yield "epoch", loader.epoch
    with loader:
        for batch in [*loader, *loader]:
            yield "batches", batch
            yield "indices", getattr(batch, "indices", np.empty(0)).tolist()
        yield "skipped", [error.key for error in loader.skipped]


def state_and_epochs(loader, api, folder):
    state = loader.state_dict()
    yield "state", [state["seed"], state["epoch"], state["position"]]
    yield from epochs(loader, api, folder)


def in_loader(argument, **options):
    def read(value, api, folder):
        dataset = api.ImageRecordDataset(folder / "mixed.rec", label="class")
        dataset = dataset.transform_first(small_tensors())
        loader = api.DataLoader(dataset, 4, num_workers=0, seed=7, **{argument: value}, **options)
        yield from epochs(loader, api, folder)

    return read


def small_tensors():
    return T.Compose([T.RandomResizedCrop((8, 6)), T.RandomFlipLeftRight(), T.ToTensor()])


def batch(batch, api, folder):
    yield from fields(batch)


def stats(stats, api, folder):
    yield "counts", [stats.images, stats.workers]
    yield "steps", [stats.fused, stats.unfused]
    yield "has seconds", stats.seconds["decoding"] >= 0 and stats.images_per_second > 0
    yield "is printable", str(stats.images) in str(stats)


def error(error, api, folder):
    yield "is a RecordError", isinstance(error, RecordError)
    yield "place", [error.path == str(folder / "damaged.rec"), error.key, error.offset]
    yield "names the file", "damaged.rec" in str(error)


def reader(reader, api, folder):
    yield "is open", reader.is_open
    with reader:
        if not reader.is_open:
            reader.open()
        yield "records", np.frombuffer(reader.read(), np.uint8)
        for key in getattr(reader, "keys", ()):
            yield "records", np.frombuffer(reader.read_idx(key), np.uint8)


def values(header, api, folder):
    yield "values", list(header)


def record_iter(iterator, api, folder):
    for _ in range(2):
        for batch in iterator:
            yield "batches", [batch.data, batch.label, int(batch.pad), batch.index]
        iterator.reset()


def stock_gluon(arguments, api, folder):
    import mxnet as mx

    for batch in mx.gluon.data.DataLoader(**arguments):
        yield from fields(batch)

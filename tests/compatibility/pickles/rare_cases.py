"""More cases, for the classes that only an uncommon argument brings into a pickle."""

import importlib
from itertools import islice

from gluon_records import transforms as T

from ..case import images, pairs
from . import readings, user_code


def _loader(api, dataset, **options):
    return api.DataLoader(dataset, **{"batch_size": 4, "num_workers": 0, "seed": 7, **options})


def _small(source):
    return lambda api, folder: source(api, folder).transform(T.Resize((8, 6)))


_IMAGES, _MASKS = _small(images(label="class")), _small(pairs("mixed", "masks"))


def _batch(batchify_fn):
    def make(api, folder):
        loader = _loader(api, _IMAGES(api, folder), batchify_fn=batchify_fn, last_batch="pad")
        return list(loader)[-1]

    return make, _marked


def _marked(batch, api, folder):
    yield "marks", [batch.indices.tolist(), int(batch.pad)]
    yield "kind", [isinstance(batch, dict), isinstance(batch, tuple), hasattr(batch, "_fields")]
    yield "values", list(batch.values() if isinstance(batch, dict) else batch)


def _over(make_dataset, read=readings.epochs, **options):
    def make(api, folder):
        loader = _loader(api, make_dataset(api, folder), **options)
        list(islice(loader, 1))
        return loader

    return make, read


def _after_an_assignment(loader, api, folder):
    """An assignment makes a loader apply all its settings again, and changes no batch."""
    loader.timeout = 60
    yield from readings.epochs(loader, api, folder)


def _listed_masks(api, folder):
    dataset = pairs("mixed", "masks")(api, folder).take(3)
    return dataset.transform(T.Resize(12), lazy=False).transform(T.RandomCrop(8))


def _holder(api, folder):
    return user_code.HoldsItself(folder / "mixed.rec")


def _nested_moves(api, folder):
    steps = T.RandomApply([T.RandomFlipLeftRight(), T.RandomBrightness(0.5)])
    return pairs("mixed", "masks")(api, folder).transform(steps)


NUMPY = {
    "batch, a tuple": _batch(user_code.as_tuple),
    "batch, a dict": _batch(user_code.as_dict),
    "batch, a named tuple": _batch(user_code.as_named_tuple),
    "loader, a list": _over(lambda api, folder: [(n, n * n) for n in range(9)], shuffle=True),
    "loader, a subclass of a dataset": _over(
        lambda api, folder: user_code.DoubleLabel(folder / "mixed.rec"), batch_size=1
    ),
    "loader, assigned to later": _over(_IMAGES, _after_an_assignment, shuffle=True),
    "loader, a sampler that rolls over": _over(_IMAGES, sampler=range(6), last_batch="rollover"),
    "masks, lazy=False": (_listed_masks, readings.samples),
    "masks, RandomApply": (_nested_moves, readings.samples),
    "a subclass whose transform is its method": (_holder, readings.samples),
}


def _concatenated(source):
    def make(api, folder):
        data, dataset = importlib.import_module("torch.utils.data"), source(api, folder)
        return data.ConcatDataset([dataset.take(3), data.Subset(dataset, [7, 0, 3])])

    return make


def _stock_loader(api, folder):
    """As a trainer builds one from ours."""
    ours = _loader(api, _MASKS(api, folder), shuffle=True)
    stock = importlib.import_module("torch.utils.data").DataLoader
    return stock(ours.dataset, batch_sampler=ours.batch_sampler, collate_fn=ours.collate_fn)


def _plain_batches(loader, api, folder):
    for batch in loader:
        yield "batches", list(batch)


TORCH = {
    "loader, ConcatDataset": _over(_concatenated(_IMAGES), shuffle=True),
    "loader, ConcatDataset of masks": _over(_concatenated(_MASKS), shuffle=True),
    "loader, device": _over(_IMAGES, _after_an_assignment, device="cpu"),
    "loader, sharded and assigned to later": _over(_IMAGES, _after_an_assignment, shard=(1, 2)),
    "a stock loader from ours": (_stock_loader, _plain_batches),
}


def _record_iter(is_used=False, has_list=False, **options):
    def make(api, folder):
        path = str(folder / "mixed.rec")
        listed = {"path_imglist": str(folder / "ids.lst")} if has_list else {}
        shape = {"data_shape": (3, 12, 16), "batch_size": 4, "preprocess_threads": 1}
        iterator = api.ImageRecordIter(path_imgrec=path, **{**shape, **listed, **options})
        if is_used:
            list(iterator)
            iterator.reset()
        return iterator

    return make, readings.record_iter


def _on_a_context(api, folder):
    return _loader(api, _IMAGES(api, folder), device=importlib.import_module("mxnet").cpu(1))


GLUON = {
    "loader, device": (_on_a_context, _after_an_assignment),
    "ImageRecordIter, pad": _record_iter(pad=3, rand_crop=True),
    "ImageRecordIter, enlarging": _record_iter(data_shape=(3, 90, 100)),
    "ImageRecordIter, after a reset": _record_iter(is_used=True, shuffle=True, rand_crop=True),
    "ImageRecordIter, a part": _record_iter(shuffle=True, seed=3, num_parts=2, part_index=1),
    "ImageRecordIter, path_imglist": _record_iter(has_list=True),
    "ImageRecordIter, int8": _record_iter(dtype="int8", mean_r=9, mirror=True),
    "ImageRecordIter, square crops": _record_iter(min_crop_size=8, max_crop_size=10),
    "ImageRecordIter, contrast": _record_iter(max_random_contrast=0.2, random_h=9),
}

"""The Gluon and PyTorch modules."""

from gluon_records import transforms as T

from ..case import Case, epochs, fields, images, loaded, pairs
from .steps import CROP, FLIP, RECIPE

GLUON, TORCH = "gluon_records.gluon", "gluon_records.torch"
_COLOURS = {"mean_r": 123, "mean_g": 117, "mean_b": 104, "std_r": 58, "std_g": 57, "std_b": 56}
_JITTER = {"brightness": 0.4, "contrast": 0.3, "saturation": 0.2, "pca_noise": 0.1}
_AREAS = {"random_resized_crop": True, "min_random_area": 0.2, "max_random_area": 0.9}
# Between them, these give every option.
RECORD_ITER = {
    "defaults": {},
    "enlarging": {"data_shape": (3, 52, 60)},
    "grey": {"data_shape": (1, 12, 16), "resize": 20},
    "crop": {"resize": 20, "pad": 3, "rand_crop": True, "rand_mirror": True, **_COLOURS},
    "resized crop": {**_AREAS, "min_aspect_ratio": 0.75, "max_aspect_ratio": 1.33, **_JITTER},
    "one aspect ratio": {**_AREAS, "max_aspect_ratio": 0.25, "shuffle": True},
    "a seed": {"shuffle": True, "seed": 4, "rand_crop": True},
    "a part": {"shuffle": True, "seed": 0, "num_parts": 2, "part_index": 1, "rand_crop": True},
    "a part in order": {"seed": 4, "num_parts": 2, "part_index": 1, "rand_crop": True},
    "label_width": {"label_width": 3},
    "colours": {"rand_crop": True, **_JITTER},
    "enlarging once": {"data_shape": (3, 12, 60), "rand_crop": True},
}
# Their pixels are MXNet's and not the release's, which tests/gluon checks. The rest is pinned.
_AS_MXNET = {"enlarging", "resized crop", "one aspect ratio"}


def _record_iter(name, options):
    def run(folder, workers):
        from gluon_records.gluon import ImageRecordIter

        path = folder / ("vectors.rec" if "label_width" in options else "mixed.rec")
        batches = ImageRecordIter(
            path_imgrec=str(path),
            path_imgidx=str(path.with_suffix(".idx")),
            batch_size=4,
            preprocess_threads=workers,
            **{"data_shape": (3, 12, 16), **options},
        )
        described = batches.provide_data + batches.provide_label
        yield "provides", [(one.name, one.shape) for one in described]
        for _ in range(2):
            for batch in batches:
                if name not in _AS_MXNET:
                    yield "data", batch.data
                yield "label", batch.label
                yield from {"pad": int(batch.pad), "keys": batch.index}.items()
            batches.reset()

    return Case(run, needs=(GLUON,))


def _batched(folder, workers):
    from gluon_records.gluon import ImageRecordDataset, batched

    import mxnet as mx  # isort: skip

    dataset = ImageRecordDataset(folder / "mixed.rec").transform_first(T.Compose(RECIPE))
    arguments = batched(dataset, 4, True, last_batch="pad", seed=7)
    loader = mx.gluon.data.DataLoader(**arguments, num_workers=workers)
    for _ in range(2):
        for batch in loader:
            yield from fields(batch)


def _mxnet_noise(image):
    import mxnet as mx

    return image + mx.nd.random.randint(0, 9, image.shape).astype("uint8")


def _torch_noise(image):
    import torch

    return image ^ torch.randint(16, image.shape, dtype=torch.uint8)


def _stock_torch(folder, workers):
    import torch

    from gluon_records.torch import ImageRecordDataset

    dataset = ImageRecordDataset(folder / "mixed.rec").transform_first(T.Compose(RECIPE))
    torch.manual_seed(3)
    loader = torch.utils.data.DataLoader(dataset, 4, num_workers=workers)
    for data, label in [*loader, *loader]:
        yield from {"data": data, "label": label}.items()


def _on_a_tensor(folder, workers):
    import torch

    from gluon_records.torch import ImageRecordDataset

    dataset = ImageRecordDataset(folder / "mixed.rec")
    torch.manual_seed(3)
    for index in range(3):
        yield "called", T.Compose(RECIPE)(dataset[index][0])
        yield "items", dataset.transform_first(CROP)[index]


def _positional_torch(folder, workers):
    from gluon_records.torch import DataLoader, ImageRecordDataset

    dataset = ImageRecordDataset(folder / "mixed.rec").transform_first(CROP)
    rest = {"num_workers": workers, "prefetch": 2, "thread_pool": True, "timeout": 60, "seed": 7}
    yield from epochs(DataLoader(dataset, 4, True, None, None, last_batch="pad", **rest))
    yield from epochs(DataLoader(dataset, 2, False, [5, 1, 3], None, **rest))
    yield from epochs(DataLoader(dataset, None, False, None, [[2], [9, 0]], **rest))


def _in_both(name, steps, source=None, **options):
    modules = {"Gluon": GLUON, "PyTorch": TORCH}
    return {f"{m}, {name}": loaded(steps, source, modules[m], **options) for m in modules}


CASES = {
    **_in_both("the ImageNet recipe", RECIPE, last_batch="pad"),
    **_in_both("classes, a shard", [CROP], images(label="class"), shard=(1, 2)),
    **_in_both("masks", RECIPE, pairs("mixed", "masks")),
    **_in_both("boxes", [CROP, FLIP], images("boxes", label="boxes")),
    **_in_both("skip", [CROP], images("damaged"), on_error="skip", max_skipped=2),
    "Gluon, uint16": loaded([T.RandomCrop(8)], images("uint16", flag=-1), GLUON),
    "Gluon, the user's code": loaded([CROP, _mxnet_noise, FLIP], module=GLUON),
    "Gluon, batched": Case(_batched, needs=(GLUON,)),
    **{f"ImageRecordIter, {name}": _record_iter(name, one) for name, one in RECORD_ITER.items()},
    "PyTorch, drop_last": loaded([CROP], module=TORCH, drop_last=True, device="cpu"),
    "PyTorch, the user's code": loaded([CROP, _torch_noise, FLIP], module=TORCH),
    "PyTorch, positional arguments": Case(_positional_torch, needs=(TORCH,)),
    "PyTorch, the stock loader": Case(_stock_torch, needs=(TORCH,), differs_by=("workers",)),
    "PyTorch, on a tensor": Case(_on_a_tensor, needs=(TORCH,), workers=(0,)),
}

"""What is pickled. Only a release runs `make`, so it is written in that release's API."""

import importlib
from itertools import islice
from typing import Any, Callable, NamedTuple

import gluon_records
from gluon_records import recordio
from gluon_records import transforms as T

from ..case import images, pairs
from ..inputs import KEYS, POINTS
from . import rare_cases, readings, user_code
from .user_code import invert, noisy

SIZE = 16, 12


class Pickled(NamedTuple):
    make: Callable[..., Any]  # takes the group's module and the folder of the inputs
    read: Callable[..., Any] = readings.samples
    # OpenCV's pixels depend on the processor, so they are compared with those of a new object.
    inexact: tuple = ()


def crop():
    return T.RandomResizedCrop(SIZE)


def moves(*between):
    return T.Compose([crop(), *between, T.RandomFlipLeftRight()])


def view(change, source=None, read=readings.samples):
    return Pickled(lambda api, folder: change((source or images())(api, folder)), read)


def _several(**options):
    def make(api, folder):
        return api.ImageRecordDataset([folder / "jpegs.rec", folder / "mixed.rec"], **options)

    return make


def _folder(api, folder):
    return api.ImageFolderDataset(folder / "pets")


def _edited_items(dataset):
    dataset.items = [(path, 2 - label) for path, label in dataset.items[::2]]
    return dataset


def _assigned(dataset):
    dataset.transform = moves()
    assert dataset[0][0].shape == (12, 16, 3), "the assignment has no effect"
    return dataset


def _subclass(api, folder):
    module = {"gluon_records": "user"}.get(api.__name__, api.__name__.rpartition(".")[2])
    code = importlib.import_module(f"{__package__}.{module}_code")
    return code.DoubleLabel(folder / "mixed.rec")


def _used(dataset):
    """After an epoch, which fills what a dataset keeps."""
    with gluon_records.DataLoader(dataset, 1, num_workers=0, batchify_fn=len) as loader:
        list(loader)
    return dataset


MASKS, BOXES = pairs("mixed", "masks"), images("boxes", label="boxes")
PARTNERS = pairs("mixed", "targets", target="image")
WITH_COLUMNS = readings.samples_and("keys", "labels")
DATASETS = {
    "records": Pickled(images(), WITH_COLUMNS),
    "records, a path as text": Pickled(
        lambda api, folder: api.ImageRecordDataset(str(folder / "mixed.rec"))
    ),
    "records, index=": Pickled(
        lambda api, folder: api.ImageRecordDataset(folder / "mixed.rec", index=folder / "mixed.idx")
    ),
    "records, label=class": Pickled(images("vectors", label="class"), WITH_COLUMNS),
    "records, vector labels": Pickled(images("vectors"), WITH_COLUMNS),
    "records, label=boxes": Pickled(BOXES),
    "records, flag=0": Pickled(images(flag=0)),
    "records, flag=-1": Pickled(images("rgba", flag=-1)),
    "records, floats": Pickled(images("floats", flag=-1)),
    "records, exif": Pickled(images("turned", exif=True)),
    "records, exif ignored": Pickled(images("turned")),
    "records, limits": Pickled(images(strict=False, max_pixels=20_000)),
    "records, scaled": Pickled(images(decode="scaled")),
    "records, InsightFace": Pickled(images("faces", label="class"), WITH_COLUMNS),
    "records, with checksums and classes": Pickled(images("pets"), readings.samples_and("classes")),
    "records, used": view(_used),
    "records, transform=steps": Pickled(images(transform=moves())),
    "records, transform=function": Pickled(images(transform=user_code.double_label)),
    "records, an assigned transform": view(_assigned),
    "several files": Pickled(_several(), WITH_COLUMNS),
    "several files, separate": Pickled(_several(label="class", classes="separate"), WITH_COLUMNS),
    "pairs, masks": Pickled(MASKS),
    "pairs, images": Pickled(PARTNERS),
    "pairs, pairs=": Pickled(pairs("mixed", "masks", pairs=[(key, key) for key in KEYS[::-3]])),
    "folder": Pickled(_folder, readings.samples_and("synsets", "labels")),
    "folder, edited items": view(_edited_items, _folder),
    "folder, a view of edited items": view(
        lambda one: _edited_items(one).transform_first(moves()), _folder
    ),
    "verification": Pickled(lambda api, folder: api.VerificationDataset(folder / "pairs.bin")),
    "RecordFileDataset": Pickled(
        lambda api, folder: api.RecordFileDataset(folder / "vectors.rec"), readings.records
    ),
    "RecordFileDataset, a view": Pickled(
        lambda api, folder: api.RecordFileDataset(folder / "vectors.rec").sample([4, 1]),
        readings.records,
    ),
    "a subclass": Pickled(_subclass),
    "a subclass, a view": view(lambda one: one.transform_first(moves()).take(5), _subclass),
    "sample": view(lambda one: one.sample([9, 4, 4, 0]), read=WITH_COLUMNS),
    "shard and take": view(lambda one: one.transform_first(crop()).shard(2, 1).take(4)),
    "filter": view(lambda one: one.filter(user_code.has_label)),
    "transform": view(lambda one: one.transform(moves())),
    "transform, a function": view(lambda one: one.transform(user_code.double_label)),
    "transform_first, twice": view(
        lambda one: one.transform_first(crop()).transform_first(moves())
    ),
    "transform_first, a function": view(lambda one: one.transform_first(invert)),
    "transform_first, a custom step": view(lambda one: one.transform_first(moves(invert))),
    "transform_first, used": view(lambda one: _used(one.transform_first(moves()))),
    "lazy=False": view(lambda one: one.take(3).transform_first(T.Resize(6), lazy=False)),
    "lazy=False, a view": view(
        lambda one: one.take(3).transform_first(T.Resize(6), lazy=False).transform_first(moves())
    ),
    "cache": view(lambda one: one.cache(1 << 20)),
    "cache, used": view(lambda one: _used(one.take(7).cache(1 << 20).transform_first(moves()))),
    "cache, masks": view(lambda one: one.cache(1 << 20).transform(moves()), MASKS),
    "masks, transform": view(lambda one: one.transform(moves()), MASKS),
    "masks, padding": view(lambda one: one.transform(T.RandomCrop(44, pad=5)), MASKS),
    "masks, mask_fill": view(
        lambda one: one.transform(T.RandomCrop(44, pad=5)), pairs("mixed", "masks", mask_fill=255)
    ),
    "masks, a custom step": view(lambda one: one.transform(moves(invert)), MASKS),
    "masks, transform_first": view(
        lambda one: one.transform(moves()).transform_first(T.Compose([invert, T.ToTensor()])), MASKS
    ),
    "images, transform": view(lambda one: one.transform(moves()), PARTNERS),
    "images, a custom step": view(lambda one: one.transform(moves(invert)), PARTNERS),
    "boxes, transform": view(lambda one: one.transform(moves()), BOXES),
    "boxes, a custom step": view(lambda one: one.transform(moves(invert)), BOXES),
}


def _steps(make, read=readings.step_and_call, inexact=()):
    return Pickled(lambda api, folder: make(), read, inexact)


def _by_opencv(make):
    return _steps(make, inexact=("data",))


STEPS = {
    "Cast": _steps(lambda: T.Cast("float16")),
    "CenterCrop": _steps(lambda: T.CenterCrop(SIZE)),
    "Compose": _steps(lambda: moves(T.Compose([T.RandomHue(0.2)]), noisy)),
    "CropAround": _steps(lambda: T.CropAround(SIZE, POINTS), readings.step),
    "CropResize": _steps(lambda: T.CropResize(3, 5, 25, 20, SIZE, antialias=True)),
    "GaussianBlur": _by_opencv(lambda: T.GaussianBlur(5, (0.5, 1.5))),
    "MultiView": _steps(lambda: T.MultiView([moves(), T.Resize(8)])),
    "Normalize": _steps(lambda: T.Compose([T.ToTensor(), T.Normalize((0.4, 0.5, 0.6), 0.25)])),
    "RandAugment": _by_opencv(lambda: T.RandAugment(3, 7)),
    "RandAugment, timm": _by_opencv(lambda: T.RandAugment(style="timm", magnitude_std=0.5)),
    "RandomAffine": _by_opencv(lambda: T.RandomAffine(20, (0.1, 0.1), (0.8, 1.2), 5, "bilinear")),
    "RandomAffine, a number as filter": _by_opencv(lambda: T.RandomAffine(20, interpolation=0)),
    "RandomApply": _steps(lambda: T.RandomApply([crop(), T.RandomApply(T.RandomHue(0.3))], 0.7)),
    "RandomBrightness": _steps(lambda: T.RandomBrightness(0.5)),
    "RandomChoice": _steps(lambda: T.RandomChoice([crop(), T.Resize(9)], [0.3, 0.7])),
    "RandomColorJitter": _steps(lambda: T.RandomColorJitter(0.4, 0.3, 0.5, 0.1)),
    "RandomContrast": _steps(lambda: T.RandomContrast(0.6)),
    "RandomCrop": _steps(lambda: T.RandomCrop(32, pad=4)),
    "RandomCrop, pad_value": _steps(lambda: T.RandomCrop(32, pad=4, pad_value=9)),
    "RandomErasing": _steps(lambda: T.Compose([T.ToTensor(), T.RandomErasing(0.8, value=0.5)])),
    "RandomFlipLeftRight": _steps(lambda: T.RandomFlipLeftRight()),
    "RandomFlipTopBottom": _steps(lambda: T.RandomFlipTopBottom()),
    "RandomGrayscale": _steps(lambda: T.RandomGrayscale(0.6)),
    "RandomHue": _steps(lambda: T.RandomHue(0.4)),
    "RandomLighting": _steps(lambda: T.RandomLighting(0.5)),
    "RandomResizedCrop": _steps(lambda: T.RandomResizedCrop(SIZE, (0.3, 0.6), (0.5, 2))),
    "RandomRotation": _by_opencv(lambda: T.RandomRotation((10, 170), False, True, 0.6)),
    "RandomSaturation": _steps(lambda: T.RandomSaturation(0.8)),
    "RandomSolarize": _steps(lambda: T.RandomSolarize(100, 0.7)),
    "Resize": _steps(lambda: T.Resize(21, keep_ratio=True)),
    "Resize, cubic": _by_opencv(lambda: T.Resize(SIZE, interpolation=2)),
    "Rotate": _by_opencv(lambda: T.Rotate(-40, zoom_in=True)),
    "ToTensor": _steps(lambda: T.ToTensor("HWC", "float16")),
    "TrivialAugmentWide": _by_opencv(lambda: T.TrivialAugmentWide()),
    "a subclass of a step": _steps(user_code.Thumbnail),
    "Mixup": _steps(lambda: _mixup(), readings.in_loader("mix")),
}
SAMPLERS = {
    "Weighted": lambda: gluon_records.samplers.Weighted(range(1, 12), 9),
    "ClassBalanced": lambda: gluon_records.samplers.ClassBalanced([n % 4 for n in range(11)], 2),
    "Repeated": lambda: gluon_records.samplers.Repeated(2),
    "BlockShuffle": lambda: gluon_records.samplers.BlockShuffle(4),
}


def _mixup():
    return T.Mixup(4, mixup_alpha=0.8, cutmix_alpha=1, label_smoothing=0.1)


def _loader(api, folder, source=None, custom=None, kind=None, **options):
    dataset = (source or images(label="class"))(api, folder).transform(readings.small_tensors())
    dataset = dataset.transform_first(custom) if custom else dataset
    settings = {"batch_size": 4, "shuffle": True, "num_workers": 0, "seed": 7, **options}
    return (kind or api.DataLoader)(dataset, **settings)


def _mid_run(options=dict, read=readings.state_and_epochs):
    """A loader after one epoch and one batch. `options` is a function that gives its arguments."""

    def make(api, folder):
        loader = _loader(api, folder, **options())
        list(loader)
        list(islice(loader, 1))
        return loader

    return Pickled(make, read)


def _resumed(api, folder):
    loader = _loader(api, folder, seed=1)
    loader.load_state_dict(_mid_run().make(api, folder).state_dict())
    return loader


def _stats(api, folder):
    with _loader(api, folder, custom=invert) as loader:
        list(loader)
        return loader.stats()


def _error(api, folder):
    try:
        return api.ImageRecordDataset(folder / "damaged.rec")[1]
    except gluon_records.RecordError as error:
        return error


def _reader(api, folder):
    return recordio.MXRecordIO(str(folder / "vectors.rec"), "r")


def _closed_reader(api, folder):
    reader = _reader(api, folder)
    reader.close()
    return reader


def _indexed_reader(api, folder):
    return recordio.MXIndexedRecordIO(folder / "pets.idx", folder / "pets.rec", "r")


LOADERS = {
    "loader, new": Pickled(_loader, readings.epochs),
    "loader, mid-run": _mid_run(),
    "loader, resumed": Pickled(_resumed, readings.state_and_epochs),
    "loader, threads": _mid_run(lambda: {"num_workers": 2, "auto_reload": True}),
    "loader, processes": _mid_run(lambda: {"num_workers": 1, "custom": invert}),
    "loader, rollover": _mid_run(lambda: {"last_batch": "rollover"}),
    "loader, sharded": _mid_run(lambda: {"shard": (1, 2), "batch_size": 2, "last_batch": "pad"}),
    "loader, a list as sampler": _mid_run(
        lambda: {"shuffle": False, "sampler": [5, 1, 1, 9, 4]}, readings.epochs
    ),
    "loader, batch_sampler": _mid_run(
        lambda: {"shuffle": False, "batch_size": None, "batch_sampler": [[2], [9, 0]]},
        readings.epochs,
    ),
    "loader, our sampler": _mid_run(lambda: {"shuffle": False, "sampler": SAMPLERS["Weighted"]()}),
    "loader, mix": _mid_run(lambda: {"mix": _mixup()}),
    "loader, batchify_fn": _mid_run(lambda: {"batchify_fn": user_code.labels_alone}),
    "loader, skipping": _mid_run(lambda: {"source": images("damaged"), "on_error": "skip"}),
    "loader, masks": _mid_run(lambda: {"source": MASKS}),
    "loader, boxes": _mid_run(lambda: {"source": BOXES}),
    "batch": Pickled(
        lambda api, folder: list(_loader(api, folder, last_batch="pad"))[-1], readings.batch
    ),
}
NUMPY = {
    **{name: _steps(make, readings.in_loader("sampler")) for name, make in SAMPLERS.items()},
    "a subclass with an attribute": Pickled(
        lambda api, folder: user_code.Named(folder / "mixed.rec"), readings.samples_and("nickname")
    ),
    "a random custom step": view(lambda one: one.transform_first(moves(noisy))),
    "loader, a subclass": _mid_run(lambda: {"kind": user_code.NamedLoader}),
    "Stats": Pickled(_stats, readings.stats),
    "RecordError": Pickled(_error, readings.error),
    "IRHeader": Pickled(lambda api, folder: recordio.IRHeader(0, 1.5, 2, 3), readings.values),
    "MXRecordIO": Pickled(_reader, readings.reader),
    "MXRecordIO, closed": Pickled(_closed_reader, readings.reader),
    "MXIndexedRecordIO": Pickled(_indexed_reader, readings.reader),
}


def _torch_data():
    return importlib.import_module("torch.utils.data")


def _cropped(api, folder):
    return api.ImageRecordDataset(folder / "mixed.rec").transform_first(moves())


def _resized(api, folder):
    """Without random steps, which 8dbf020 drew otherwise inside PyTorch's wrappers."""
    return api.ImageRecordDataset(folder / "mixed.rec").transform_first(T.Resize(SIZE))


TORCH = {
    "Subset": view(lambda one: _torch_data().Subset(one, [7, 0, 3]), _resized),
    "ConcatDataset": view(lambda one: _torch_data().ConcatDataset([one, one.take(2)]), _resized),
    "loader, Subset": Pickled(
        lambda api, folder: api.DataLoader(
            TORCH["Subset"].make(api, folder), 2, True, num_workers=0, seed=7
        ),
        readings.epochs,
    ),
    "loader, PyTorch's arguments": _mid_run(
        lambda: {"drop_last": True, "collate_fn": user_code.labels_alone}
    ),
    "loader, PyTorch's sampler": _mid_run(
        lambda: {"shuffle": False, "sampler": _torch_data().DistributedSampler(range(11), 2, 1)},
        readings.epochs,
    ),
}


def _record_iter(kind="ImageRecordIter", **options):
    """Before its first batch, after which the releases could not pickle it."""

    def make(api, folder):
        return getattr(api, kind)(
            path_imgrec=str(folder / "mixed.rec"),
            path_imgidx=str(folder / "mixed.idx"),
            data_shape=(3, 12, 16),
            batch_size=4,
            preprocess_threads=1,
            **options,
        )

    return Pickled(make, readings.record_iter)


def _gluon_steps(api, folder):
    steps = importlib.import_module("gluon_records.gluon.data.vision.transforms")
    return steps.Compose([steps.RandomResizedCrop(SIZE), steps.RandomCrop(8), steps.ToTensor()])


GLUON = {
    "ImageRecordIter": _record_iter(),
    "ImageRecordIter, options": _record_iter(
        shuffle=True, seed=4, resize=20, rand_crop=True, rand_mirror=True, mean_r=9, brightness=0.3
    ),
    "ImageRecordUInt8Iter": _record_iter("ImageRecordUInt8Iter"),
    "batched": Pickled(
        lambda api, folder: api.batched(_cropped(api, folder), 4, True, seed=7),
        readings.stock_gluon,
    ),
    "Gluon's names of steps": Pickled(_gluon_steps, readings.step),
}


def _pipeline(library, steps, source=None, inexact=()):
    def make(api, folder):
        tv = importlib.import_module(library)
        dataset = (source or images())(api, folder).take(5)
        give = dataset.transform if source else dataset.transform_first
        return give(tv.Compose(steps(tv)))

    return Pickled(make, inexact=inexact)


def _tv_moves(tv):
    return [tv.RandomCrop((10, 12), padding=2), tv.RandomHorizontalFlip(), tv.RandomVerticalFlip()]


def _tv_floats(tv):
    return [tv.ToTensor(), tv.Normalize([0.5] * 3, [0.25] * 3), tv.RandomErasing(0.7)]


def _tv_geometry(tv):
    turns = [tv.RandomRotation(20), tv.RandomAffine(9, shear=5)]
    sizes = [tv.RandomCrop(32), tv.Resize(30), tv.Pad(2), tv.CenterCrop(28)]
    return [
        *sizes,
        tv.RandomResizedCrop(16),
        tv.RandomApply([tv.RandomChoice(turns)], 0.8),
        tv.PILToTensor(),
    ]


def _tv_colours(tv):
    return [
        *(tv.RandomCrop(16), tv.ColorJitter(0.4, 0.4, 0.4, 0.1), tv.RandomGrayscale()),
        *(tv.RandomSolarize(99), tv.RandomInvert(), tv.RandomPosterize(3), tv.RandomEqualize()),
        *(tv.RandomAutocontrast(), tv.RandomAdjustSharpness(2), tv.GaussianBlur(3)),
        *(tv.RandAugment(), tv.TrivialAugmentWide(), tv.Grayscale(3), tv.PILToTensor()),
    ]


def _timm(api, folder):
    create = importlib.import_module("timm.data").create_transform
    steps = create(16, is_training=True, auto_augment="rand-m9-mstd0.5", re_prob=0.5)
    return images()(api, folder).take(5).transform_first(steps)


TORCHVISION = {"timm": Pickled(_timm, inexact=("data",))}
for version, library in {"v1": "torchvision.transforms", "v2": "torchvision.transforms.v2"}.items():
    TORCHVISION |= {
        f"{version}, moves": _pipeline(library, lambda tv: _tv_moves(tv) + _tv_floats(tv)),
        f"{version}, masks": _pipeline(library, lambda tv: [*_tv_moves(tv), tv.ToTensor()], MASKS),
        f"{version}, boxes": _pipeline(library, lambda tv: [*_tv_moves(tv), tv.ToTensor()], BOXES),
        f"{version}, a function between": _pipeline(
            library, lambda tv: [*_tv_moves(tv), user_code.unchanged, *_tv_floats(tv)]
        ),
        f"{version}, after our ToTensor": _pipeline(
            library, lambda tv: [crop(), T.ToTensor(), *_tv_moves(tv)]
        ),
        f"{version}, geometry": _pipeline(library, _tv_geometry, inexact=("data",)),
        f"{version}, colours": _pipeline(library, _tv_colours, inexact=("data",)),
    }


class Group(NamedTuple):
    module: str
    cases: dict
    needs: tuple = ()


def _rare(module, cases):
    return Group(module, {name: Pickled(*case) for name, case in cases.items()})


GROUPS = {
    "numpy": Group("gluon_records", DATASETS | STEPS | LOADERS | NUMPY),
    "torch": Group("gluon_records.torch", DATASETS | LOADERS | TORCH),
    "gluon": Group("gluon_records.gluon", DATASETS | LOADERS | GLUON),
    "torchvision": Group("gluon_records.torch", TORCHVISION, needs=("torchvision", "timm")),
    "rare-numpy": _rare("gluon_records", rare_cases.NUMPY),
    "rare-torch": _rare("gluon_records.torch", rare_cases.TORCH),
    "rare-gluon": _rare("gluon_records.gluon", rare_cases.GLUON),
}

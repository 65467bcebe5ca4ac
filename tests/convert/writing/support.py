"""Small datasets, all that readers see of them, and a way to act between a writer's steps."""

import contextlib
import io
import sys
import warnings
from pathlib import Path

import numpy as np

from gluon_records import ImageRecordDataset, RecordWriter, recordio

from ...support import noise, npy, numbered_image

CHANGES = {"write", "flush", "truncate", "fsync", "replace", "rename", "unlink", "utime", "mkdir"}
CHANGES |= {"open", "rmdir"}
NAMES = ["cat", "dog", "émeu", "fox", "gnu", "hen"]
LARGE = npy(noise(300, 300))  # it has checksums for its blocks


def write(path, numbers, *, named=True, **options):
    with RecordWriter(path, **options) as writer:
        for number in numbers:
            image = LARGE if number % 3 == 1 else numbered_image(number)
            if named:
                writer.add(image, NAMES[number % 6], caption=f"number {number}")
            else:
                writer.add(image, number)
    return path


def files_in(folder):
    return {path.name: path.read_bytes() if path.is_file() else None for path in folder.iterdir()}


def contents(dataset):
    return {
        "samples": [(np.asarray(image).tobytes(), float(label)) for image, label in dataset],
        "keys": dataset.keys.tolist(),
        "files": dataset.files if any(dataset.files or ()) else None,
        "fields": {name: list(dataset.column(name)) for name in dataset.fields},
    }


def seen(path, **options):
    """What datasets and the readers of `recordio` find, without a warning. None if no dataset."""
    if isinstance(path, Path) and not path.exists():
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        dataset = ImageRecordDataset(path, **options)
        with recordio.MXRecordIO(path, "r", **options) as reader:
            records = list(iter(reader.read, None))
        if isinstance(path, Path) and (index := path.with_suffix(".idx")).exists():
            with recordio.MXIndexedRecordIO(index, path, "r") as reader:
                assert list(map(reader.read_idx, reader.keys)) == records
        return {**contents(dataset), "classes": dataset.classes, "records": records}


def _changes_files(frame, function):
    if function.__name__ not in CHANGES:
        return False
    owner = getattr(function, "__self__", None)
    of_system = getattr(owner, "__name__", "") in ("posix", "nt", "io", "_io")
    is_reading = function.__name__ == "open" and "storage" in frame.f_code.co_filename
    return (of_system or isinstance(owner, (io.FileIO, io.BufferedWriter))) and not is_reading


@contextlib.contextmanager
def before_each_change(act):
    """Calls `act` with the name of every call that writes, renames or deletes, just before it.

    An error from `act` is raised in that call's place, and ends the watching.
    """

    def watch(frame, event, function):
        if event == "c_call" and _changes_files(frame, function):
            act(function.__name__)

    sys.setprofile(watch)
    try:
        yield
    finally:
        sys.setprofile(None)

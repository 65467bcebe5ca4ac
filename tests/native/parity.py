"""Runs random recipes on each backend, which must give the same bits.

`make sanitize` runs `python -m tests.native.parity COUNT [SEED]` under the sanitizers.
"""

import random
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple, Optional
from unittest import mock

import numpy as np

from gluon_records import DataLoader, ImageRecordDataset, native
from gluon_records import transforms as T

from .. import kernels
from ..support import encode, noise, picture, write_images
from .recipes import recipe

_SIZES = [(1, 1), (2, 300), (700, 3), (97, 64), (33, 35)]


class Trial(NamedTuple):
    number: int
    steps: list
    mix: Optional[T.Mixup]
    colour: bool
    decode: str
    is_inexact: bool

    def batch(self, rec):
        dataset = ImageRecordDataset(rec, self.colour, decode=self.decode)
        dataset = dataset.transform_first(T.Compose(self.steps))
        loader = DataLoader(dataset, 7, seed=self.number, num_workers=0, mix=self.mix)
        images, labels = next(iter(loader))
        views = images if isinstance(images, list) else [images]
        return [one.tobytes() for one in (*views, labels)]


def trials(count, seed=0):
    rng = random.Random(seed)
    for number in range(count):
        inexact, scaled = rng.random() < 0.15, rng.random() < 0.1
        steps, mix = recipe(rng, inexact), None
        if rng.random() < 0.2:
            steps = [T.MultiView([steps, recipe(rng), steps])]
        elif rng.random() < 0.3:
            mix = T.Mixup(7, float("ToTensor" in repr(steps)), 1)
        decode = "scaled" if scaled else "exact"
        yield Trial(number, steps, mix, rng.randrange(3) > 0, decode, inexact)


def write_inputs(path):
    images = [encode(draw(*size)) for size, draw in zip(_SIZES, [noise, picture] * 3)]
    images += [encode(np.full((40, 50, 3), 255, np.uint8)), encode(noise(20, 9), ".png")]
    return write_images(path, images)


def compare(count, seed=0):
    with tempfile.TemporaryDirectory() as folder:
        rec = write_inputs(Path(folder, "a.rec"))
        for trial in trials(count, seed):
            found = trial.batch(rec)
            for table in kernels.TABLES[:-1]:
                with kernels.using(table):
                    assert found == trial.batch(rec), (table, trial)
            if trial.decode == "exact" and not trial.is_inexact:
                with mock.patch.object(native, "core", None):
                    assert found == trial.batch(rec), ("OpenCV", trial)
    return count


if __name__ == "__main__":
    print(f"{compare(*map(int, sys.argv[1:]))} recipes gave the same pixels on each backend")

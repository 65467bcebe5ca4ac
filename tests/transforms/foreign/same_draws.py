"""Running torchvision's own steps on the random numbers that their translations draw."""

from unittest import mock

import numpy as np
import torch
from torchvision.transforms.v2 import functional as F

from gluon_records.base.rng import CounterRNG
from gluon_records.engine.pipeline import Pipeline


def our_sample(dataset, index, seed):
    with mock.patch.object(Pipeline, "unseeded", lambda self, count: np.uint64([seed])):
        return dataset[index]


def _iou_crop(step, rng, size):
    seeds, options = rng.bits(1)[:, 0], rng.uniform(100)[0]
    for number, option in enumerate(options):
        yield option
        for draws in CounterRNG(seeds, number).uniform(4 * step.trials).reshape(4, -1).T:
            yield draws[:2]
            scales = step.min_scale + (step.max_scale - step.min_scale) * draws[:2]
            width, height = np.floor(size[::-1] * scales)
            if step.min_aspect_ratio <= width / height <= step.max_aspect_ratio:
                yield draws[2:]


def _draws(step, rng, size):
    """What each call of `torch.rand` and its like is to give, in the order of the calls."""
    name = type(step).__name__
    if name == "RandomIoUCrop":
        return _iou_crop(step, rng, size)
    first = rng.uniform(13)[0]
    if name == "RandomZoomOut":
        return [first[0], first[1], first[2:4]]
    if name == "RandomCrop":
        return [draw for draw, slack in zip(first[1::-1], size - step.size) if slack]
    if name == "RandomPhotometricDistort":
        pairs = [[gate, value][: 1 + (gate < step.p)] for value, gate in zip(first, first[4:8])]
        return [*np.concatenate(pairs), first[9], first[8], first[10:]]
    return first.astype(np.float32) if name == "ScaleJitter" else first


def _on_draws(step, sample, draws):
    with (
        mock.patch.multiple(
            torch,
            rand=lambda *_: torch.tensor(next(draws)),
            randint=lambda *given, **named: _randint(next(draws), *given, **named),
            randperm=lambda _: torch.tensor(next(draws).argsort()),
        ),
        mock.patch.object(
            torch.Tensor, "uniform_", lambda self, low, high: low + (high - low) * next(draws)
        ),
    ):
        return step(*sample)


def _randint(draw, low, high=(), size=()):
    low, high = (0, low) if high == () else (low, high)
    return torch.tensor(low + int(draw * (high - low)))


def their_sample(steps, sample, seed):
    for number, step in enumerate(steps):
        rng = CounterRNG(np.uint64([seed]), number)
        sample = _on_draws(step, sample, iter(_draws(step, rng, np.array(F.get_size(sample[0])))))
    return sample

import random

import numpy as np


def loaded(rec, steps, fused=True, flag=1):
    """One epoch's images, from the PyTorch loader."""
    from gluon_records.torch import DataLoader, ImageRecordDataset

    dataset = ImageRecordDataset(rec, flag, label="class").transform_first(steps)
    loader = DataLoader(dataset, 500, seed=0, num_workers=0, collate_fn=list)
    images = [np.asarray(image) for batch in loader for image, _ in batch]
    assert fused is None or (loader.stats().unfused == ()) == fused, loader.stats()
    return images


def unfused(dataset):
    """The names of the steps that a loader does not fuse."""
    from gluon_records.torch import DataLoader

    loader = DataLoader(dataset, len(dataset), num_workers=0, collate_fn=list)
    list(loader)
    return loader.stats().unfused


def by_the_library(steps, images):
    import torch

    for seed in (torch.manual_seed, np.random.seed, random.seed):
        seed(0)
    return [np.asarray(steps(image)) for image in images]


def levels_apart(ours, theirs, deviation=1):
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    return np.abs(ours.astype(float) - theirs) * (255 * deviation if ours.dtype.kind == "f" else 1)


def assert_same_distribution(ours, theirs):
    """Kolmogorov and Smirnov's test on each column, at a level of one in 2,000."""
    ours, theirs = (
        np.reshape(one, (len(one), -1)).astype(float).round(4) for one in (ours, theirs)
    )
    limit = np.sqrt(-np.log(0.0005 / 2) / 2 * (1 / len(ours) + 1 / len(theirs)))
    for number, columns in enumerate(zip(ours.T, theirs.T)):
        values = np.concatenate(columns)
        shares = [np.sort(one).searchsorted(values, "right") / len(one) for one in columns]
        assert np.abs(shares[0] - shares[1]).max() < limit, f"column {number}"

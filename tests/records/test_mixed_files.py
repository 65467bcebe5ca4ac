"""Two packed datasets whose files are cut, emptied, swapped or mixed at random."""

import contextlib
import shutil
import warnings

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gluon_records import (
    DataLoader,
    ImageRecordDataset,
    PairedRecordDataset,
    RecordError,
    RecordFileDataset,
)
from gluon_records.cli import main

from ..support import encode

COUNT = 12
STEMS = ("a", "a_targets")
SUFFIXES = (".rec", ".idx", ".sum", ".files.jsonl")
FILES = [stem + suffix for stem in STEMS for suffix in SUFFIXES]


def flat(level, *channels):
    """Stored plainly, so that the two datasets' records have the same sizes."""
    return encode(np.full((8, 8, *channels), level, np.uint8), ".bmp")


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    """Two runs of pack, between which a photograph was renamed. Each with its (level, class)."""
    runs = []
    for run in range(2):
        folder = tmp_path_factory.mktemp("run")
        paths = {level: f"{'xy'[level % 2]}/{level:02}" for level in range(COUNT)}
        paths[2] = ["x/02", "y/50"][run]
        for level, path in paths.items():
            for side, image in [("images", flat(level, 3)), ("masks", flat(level))]:
                (folder / side / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / side / f"{path}.bmp").write_bytes(image)
        command = ["pack", folder / "images", folder / "a.rec", "--targets", folder / "masks"]
        assert main(list(map(str, command))) == 0
        order = sorted(paths, key=paths.get)
        runs.append((folder, [(level, "xy".index(paths[level][0])) for level in order]))
    return runs


def cut(folder, other, name, share):
    data = (folder / name).read_bytes()
    (folder / name).write_bytes(data[: int(share * len(data))])


def drop_lines(folder, other, stem, first, count):
    lines = (index := folder / f"{stem}.idx").read_bytes().splitlines(True)
    index.write_bytes(b"".join(lines[:first] + lines[first + count :]))


def swap_offsets(folder, other, stem, rows):
    cells = [line.split() for line in (folder / f"{stem}.idx").read_bytes().splitlines()]
    if max(rows) < len(cells) and all(len(cells[row]) == 2 for row in rows):
        first, second = (cells[row] for row in rows)
        first[1], second[1] = second[1], first[1]
    (folder / f"{stem}.idx").write_bytes(b"".join(b"\t".join(line) + b"\n" for line in cells))


def take(folder, other, names):
    for name in names:
        shutil.copyfile(other / name, folder / name)


def take_set(folder, other, stem):
    take(folder, other, [stem + suffix for suffix in SUFFIXES])


def splice(folder, other, stem, share):
    """As a download that was resumed after the file had been replaced."""
    own, others = ((one / f"{stem}.rec").read_bytes() for one in (folder, other))
    at = int(share * len(own))
    (folder / f"{stem}.rec").write_bytes(own[:at] + others[at:])


stems, rows, shares = st.sampled_from(STEMS), st.integers(0, COUNT - 1), st.floats(0, 1)
mishaps = st.one_of(
    st.tuples(st.just(cut), st.sampled_from(FILES), st.just(0) | shares),
    st.tuples(st.just(drop_lines), stems, rows, st.integers(1, COUNT)),
    st.tuples(st.just(swap_offsets), stems, st.tuples(rows, rows)),
    st.tuples(st.just(take), st.lists(st.sampled_from(FILES), min_size=1, max_size=4)),
    st.tuples(st.just(take_set), stems),
    st.tuples(st.just(splice), stems, shares),
)


def outcome(opened):
    """Each sample's key, its image's level, and its class or its mask's level. None if refused."""
    try:
        dataset = opened()
        batches = list(DataLoader(dataset, 5, num_workers=0))
    except RecordError:
        return None
    samples = [(x.flat[0], np.ravel(y)[0]) for xs, ys in batches for x, y in zip(xs, ys)]
    return list(zip(dataset.keys.tolist(), samples))


def unverified_keys(path):
    """Those whose record is cut, or is not the one that the .sum beside the file describes."""
    index = path.with_suffix(".whole")
    keys = set(range(COUNT))
    with contextlib.suppress(RecordError):
        records = RecordFileDataset(path, index=index)
        for key in range(COUNT):
            with contextlib.suppress(RecordError):
                records[key]
                keys.remove(key)
    return keys if len(keys) < COUNT else set()


def is_right(found, datasets, damaged):
    """An index may leave out damaged records, as one that `reindex` wrote does, and no others."""
    if found is None:
        return True
    keys = [key for key, _ in found]
    is_whole = keys == [key for key in range(COUNT) if key in keys or key not in damaged]
    return is_whole and found in [[(key, samples[key]) for key in keys] for samples in datasets]


@settings(max_examples=250)
@given(st.lists(mishaps, max_size=3))
@example([])
@example([(splice, "a", 0.625), (drop_lines, "a", 7, 5)])
@example([(take_set, "a_targets")])
@example([(cut, "a.sum", 0), (splice, "a", 0.3)])
def test_every_outcome_is_the_right_samples_or_an_error(packed, tmp_path, happenings):
    (first, _), (second, _) = packed
    take(tmp_path, first, FILES)
    for stem in STEMS:
        shutil.copyfile(first / f"{stem}.idx", tmp_path / f"{stem}.whole")
    for mishap, *arguments in happenings:
        mishap(tmp_path, second, *arguments)
    images, masks = (tmp_path / f"{stem}.rec" for stem in STEMS)
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        alone = outcome(lambda: ImageRecordDataset(images, label="class"))
        paired = outcome(lambda: PairedRecordDataset(images, masks))
    assert happenings or (alone and paired and not warned)
    pairs = [[(level, level) for level, _ in samples] for _, samples in packed]
    damaged = unverified_keys(images) | unverified_keys(masks)
    assert is_right(alone, [samples for _, samples in packed], unverified_keys(images))
    assert is_right(paired, pairs, damaged)

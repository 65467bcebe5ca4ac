"""Targets from another run of pack, and the indexes of a pair of files."""

import json

import numpy as np
import pytest

from gluon_records import PairedRecordDataset, RecordError
from gluon_records.cli import main

from ..support import encode, numbered_image, overwrite, write_images

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

NAMES = {name: number for number, name in enumerate(["a1", "a2", "a3", "a4", "a5"])}
STRAY = r"would be the target of .* by its name it belongs to .*\n.*pairs="


def mask(number):
    return encode(np.full((32, 32), number, np.uint8), ".png")


def pack(folder, numbers, suffixes=("", ""), released=False):
    """Each image and its mask show their number. Returns the two .rec files."""
    for side in ("images", "masks"):
        (folder / side).mkdir(parents=True)
    for name, number in numbers.items():
        (folder / "images" / f"{name}{suffixes[0]}.jpg").write_bytes(numbered_image(number))
        (folder / "masks" / f"{name}{suffixes[1]}.png").write_bytes(mask(number))
    flags = [f"--image-suffix={suffixes[0]}", f"--target-suffix={suffixes[1]}"]
    paths = folder / "a.rec", folder / "a_targets.rec"
    command = ["pack", folder / "images", paths[0], "--targets", folder / "masks", *flags]
    assert main(list(map(str, command))) == 0
    for path in paths if released else ():  # which wrote no digest of the names
        names = path.with_suffix(".files.jsonl")
        first, rest = names.read_bytes().split(b"\n", 1)
        header = {key: value for key, value in json.loads(first).items() if key != "stems"}
        names.write_bytes(json.dumps(header).encode() + b"\n" + rest)
    return paths


def masks_of(dataset):
    return [int(target[0, 0]) for _, target in dataset]


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("suffixes", [("", ""), ("_leftImg8bit", "_gtFine_labelIds")])
@pytest.mark.parametrize("new_name", ["a3x", "zebra"])
def test_masks_that_were_packed_after_a_renaming(tmp_path, new_name, suffixes, released):
    images, own = pack(tmp_path / "before", NAMES, suffixes, released)
    renamed = {new_name if name == "a2" else name: number for name, number in NAMES.items()}
    _, others = pack(tmp_path / "after", renamed, suffixes, released)
    assert masks_of(PairedRecordDataset(images, own)) == list(range(5))
    with pytest.raises(RecordError, match=STRAY):
        PairedRecordDataset(images, others)
    assert masks_of(PairedRecordDataset(images, others, pairs=[(2, 1), (0, 1)])) == [2, 2]


@pytest.mark.parametrize(
    "names",
    [
        list(NAMES),
        [f"mask_{n}" for n in range(1, 6)],
        ["k", "l", "m", "n", "o"],
        ["a1", "a2", "a3", "a4", "z"],
    ],
    ids=["the same", "another prefix", "unrelated", "renamed in its place"],
)
def test_masks_of_another_run_that_have_no_other_images_name(tmp_path, names):
    images, _ = pack(tmp_path / "before", NAMES)
    _, masks = pack(tmp_path / "after", dict(zip(names, range(5))))
    assert masks_of(PairedRecordDataset(images, masks)) == list(range(5))


@pytest.mark.parametrize("keep", [0, 10, 100])
def test_damaged_names_do_not_turn_the_check_off(tmp_path, keep):
    images, masks = pack(tmp_path, NAMES)
    names = masks.with_suffix(".files.jsonl")
    names.write_bytes(names.read_bytes()[:keep])
    with pytest.raises(RecordError, match=r"a_targets\.files\.jsonl is damaged.*\n.*pairs="):
        PairedRecordDataset(images, masks)
    names.unlink()
    assert len(PairedRecordDataset(images, masks)) == 5


def test_nor_do_the_names_of_the_earlier_run(tmp_path):
    """Only two of the five records differ, which might be damage but for their checksums."""
    images, masks = pack(tmp_path / "before", NAMES)
    renamed = {"a3x" if name == "a2" else name: number for name, number in NAMES.items()}
    _, others = pack(tmp_path / "after", renamed)
    for suffix in (".rec", ".idx", ".sum"):
        masks.with_suffix(suffix).write_bytes(others.with_suffix(suffix).read_bytes())
    with pytest.raises(RecordError, match=r"files\.jsonl describes other records"):
        PairedRecordDataset(images, masks)


def test_a_damaged_mask_is_left_for_the_read_that_meets_it(tmp_path):
    images, masks = pack(tmp_path, NAMES)
    overwrite(masks, 60, b"junk")
    assert PairedRecordDataset(images, masks)[1][1].max() == 1


def test_the_lists_of_im2rec_give_names_too(tmp_path):
    def listed(name, images, order):
        lines = [f"{key}\t0.000000\t{name}/{number}.png\n" for key, number in enumerate(order)]
        (tmp_path / f"{name}.lst").write_text("".join(lines))
        return write_images(tmp_path / f"{name}.rec", list(map(images, order)), [0] * len(order))

    images = listed("images", numbered_image, [2, 0, 1])
    assert masks_of(PairedRecordDataset(images, listed("masks", mask, [2, 0, 1]))) == [2, 0, 1]
    with pytest.raises(RecordError, match=STRAY):
        PairedRecordDataset(images, masks := listed("masks", mask, [2, 1, 0]))
    masks.with_suffix(".lst").write_text("another program's list\n")
    assert len(PairedRecordDataset(images, masks)) == 3


def test_an_index_of_either_side_chooses_the_pairs(tmp_path):
    paths = pack(tmp_path, NAMES)
    some = [tmp_path / "images.idx", tmp_path / "masks.idx"]
    for path, index in zip(paths, some):
        index.write_text("".join(path.with_suffix(".idx").read_text().splitlines(True)[1::2]))
    for index in (some[0], (some[0], None), (None, some[1]), some):
        dataset = PairedRecordDataset(*paths, index=index)
        assert masks_of(dataset) == dataset.keys.tolist() == [1, 3]
    with pytest.raises(RecordError, match="has no record with the key 0"):
        PairedRecordDataset(*paths, index=(some[0], paths[1].with_suffix(".idx")))
    with pytest.raises(ValueError, match="cannot have 3 items"):
        PairedRecordDataset(*paths, index=[*some, None])
    sheet = ["show", paths[0], "--masks", paths[1], "--index", some[0], "-o", tmp_path / "a.png"]
    assert main(list(map(str, sheet))) == 0

"""None of the checks of files that do not belong together refuses what MXNet's tools write."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset, PairedRecordDataset, recordio
from gluon_records.cli import main

from ..support import encode, numbered_image, numbers_in

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

COUNT = 400  # more than opening looks at


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Images and masks, each shuffled and split by a run of its own, so that keys are sparse."""
    script = Path(pytest.importorskip("mxnet").__file__).parent / "tools" / "im2rec.py"
    folder = tmp_path_factory.mktemp("mxnet")
    for side in ("images", "masks"):
        root = folder / "trees" / side
        for number in range(COUNT):
            (place := root / str(number // 100)).mkdir(parents=True, exist_ok=True)
            mask = encode(np.full((32, 32), number % 256, np.uint8), ".png")
            name = f"{number:03}.jpg" if side == "images" else f"{number:03}_mask.png"
            (place / name).write_bytes(numbered_image(number) if side == "images" else mask)
        for flags in (["--list", "--recursive", "--train-ratio", "0.5"], ["--pass-through"]):
            command = [sys.executable, script, folder / side, root, *flags]
            subprocess.run(command, check=True, capture_output=True)
    return folder


def test_the_splits_of_im2rec_open_alone_together_and_in_pairs(folder):
    images, masks = (
        [folder / f"{side}_{split}.rec" for split in ("train", "val")]
        for side in ("images", "masks")
    )
    assert main(["verify", *map(str, images + masks)]) == 0
    dataset = ImageRecordDataset(images)
    numbers = np.concatenate([numbers_in(batch[0]) for batch in DataLoader(dataset, 64)])
    assert numbers.tolist() == dataset.keys.tolist() and len(numbers) == COUNT
    for image, mask in DataLoader(PairedRecordDataset(images, masks), 64):
        assert (numbers_in(image) % 256).tolist() == mask[:, 0, 0].tolist()


def test_files_that_mxnet_merged_open(folder, tmp_path):
    """The second part's ids repeat the first's, and the keys are written out of order."""
    mx = pytest.importorskip("mxnet")
    path, index = str(tmp_path / "a.rec"), str(tmp_path / "a.idx")
    writer = mx.recordio.MXIndexedRecordIO(index, path, "w")
    for key in [*range(200)[::-1], *range(200, 260)]:
        writer.write_idx(key, mx.recordio.pack((0, key, key % 200, 0), numbered_image(key)))
    writer.close()
    dataset, reader = ImageRecordDataset(path), recordio.MXIndexedRecordIO(index, path, "r")
    assert dataset.labels.tolist() == dataset.keys.tolist()
    assert [recordio.unpack(reader.read_idx(key))[0].label for key in range(260)] == [*range(260)]
    assert main(["verify", path]) == 0

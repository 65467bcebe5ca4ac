"""pack --baseline, and the advice that leads to it."""

import io
import json
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from gluon_records import (
    DataLoader,
    ImageRecordDataset,
    PairedRecordDataset,
    RecordFileDataset,
    native,
    recordio,
)
from gluon_records.convert.baseline import NoTwin, baseline_twin
from gluon_records.images.encoded import MAX_PIXELS
from gluon_records.images.progressive import header_segments, is_progressive

from ..fuzz import mutated
from ..images.test_decoding import KINDS, jpeg
from ..support import banded, by_pillow, decode, encode, noise, picture, write_images
from .conftest import put

PROGRESSIVE = jpeg(noise(96, 64), "420", progressive=True)
PLAIN = jpeg(noise(96, 64), "420")
INCOMPLETE = PROGRESSIVE[: PROGRESSIVE.index(b"\xff\xc4", len(PROGRESSIVE) // 20)] + b"\xff\xd9"


def opened(data):
    return Image.open(io.BytesIO(data))


def stored(path):
    return [recordio.unpack(record)[1] for record in RecordFileDataset(path)]


def class_folder(folder, images):
    for number, image in enumerate(images):
        put(folder / "photos" / "one" / f"{number}.jpg", image)
    return "photos"


def assert_twins(twin, original):
    """By OpenCV and by Pillow, each of which has a libjpeg of its own."""
    assert opened(original).info["progressive"] and "progressive" not in opened(twin).info
    assert np.array_equal(opened(twin), opened(original))
    assert all(np.array_equal(decode(twin, flag), decode(original, flag)) for flag in (0, 1))


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=15)
@given(st.integers(1, 90), st.integers(1, 70), st.sampled_from([0, 2]))
def test_a_twin_has_the_same_pixels(kind, width, height, restart):
    original = jpeg(banded(width, height), kind, True, restart)
    assert_twins(baseline_twin(original, MAX_PIXELS), original)


@pytest.mark.parametrize(
    "options",
    [{"keep_rgb": True}, {"qtables": [[300] * 64] * 2}, {"quality": 100}],
    ids=["RGB", "tables of 16 bits", "larger than the first buffer"],
)
def test_rare_kinds_have_twins(options):
    original = by_pillow(noise(320, 240), "JPEG", progressive=True, **options)
    assert_twins(baseline_twin(original, MAX_PIXELS), original)


def test_a_grey_image_that_states_a_sampling_has_a_twin():
    original = bytearray(jpeg(noise(41, 23), "grey", progressive=True))
    original[original.index(b"\xff\xc2") + 11] = 0x22
    assert_twins(baseline_twin(bytes(original), MAX_PIXELS), bytes(original))


def rotated(**options):
    tags = Image.Exif()
    tags[274] = 6
    return by_pillow(picture(48, 32), "JPEG", progressive=True, exif=tags, **options)


def test_the_metadata_stays_in_its_order():
    original = rotated(icc_profile=bytes(range(256)) * 400, comment=b"kept", dpi=(300, 300))
    twin = baseline_twin(original, MAX_PIXELS)
    assert twin.startswith(original[: original.index(b"\xff\xdb\0\x43")])
    assert opened(twin).getexif()[274] == 6 and len(opened(twin).info["icc_profile"]) == 102400


def test_a_jpeg_that_gluon_would_turn_otherwise_has_no_twin():
    """It ignores the rotation only where the JFIF segment comes first."""
    data = rotated()
    table = next(segment for marker, segment in header_segments(data) if marker == 0xDB)
    with pytest.raises(NoTwin, match="would change"):
        baseline_twin(data[:2] + table + data[2:], MAX_PIXELS)


def test_an_mpo_becomes_its_first_picture():
    more = [Image.fromarray(noise(48, 32))]
    mpo = by_pillow(picture(48, 32), "MPO", progressive=True, save_all=True, append_images=more)
    twin = baseline_twin(mpo, MAX_PIXELS)
    assert_twins(twin, mpo)
    assert opened(mpo).format == "MPO" and b"MPF\0" not in twin


def test_a_mutated_file_has_a_true_twin_or_none():
    rng, twins = random.Random(0), 0
    originals = [jpeg(picture(50, 41), kind, True, gap) for kind in KINDS for gap in (0, 2)]
    for _ in range(1500):
        data = mutated(rng.choice(originals), rng)
        if not is_progressive(data):
            continue
        try:
            twin = baseline_twin(data, 1 << 20)
        except NoTwin:
            continue
        twins += 1
        assert not is_progressive(twin) and twin.endswith(b"\xff\xd9")
    assert 50 < twins < 1000


def test_a_bomb_is_refused_from_its_header(cli, tmp_path):
    at = PROGRESSIVE.index(b"\xff\xc2") + 5
    bomb = PROGRESSIVE[:at] + b"\xf0\x00\xf0\x00" + PROGRESSIVE[at + 4 :]
    with pytest.raises(NoTwin, match="above the limit"):
        baseline_twin(bomb, MAX_PIXELS)
    assert "two sizes" in native.core.transcode_jpeg(bomb, 96, 64)
    source = class_folder(tmp_path, [bomb])
    assert "see --max-pixels" in cli("pack", source, "a.rec", "--baseline", status=1).err


def test_only_progressive_jpegs_change(cli, tmp_path):
    # A thumbnail's frame header is not the image's.
    thumbnail = jpeg(picture(8, 8), "420", progressive=True)
    others = [PLAIN, encode(noise(9, 9), ".png"), by_pillow(noise(9, 9), "JPEG", comment=thumbnail)]
    err = cli("pack", class_folder(tmp_path, [PROGRESSIVE, *others]), "a.rec", "--baseline").err
    twin, *rest = stored("a.rec")
    assert_twins(twin, PROGRESSIVE)
    assert rest == others and "1 progressive JPEG was transcoded" in err and "stay" not in err
    cli("verify", "a.rec")


def test_incomplete_and_damaged_files_stay_as_they_are(cli, tmp_path):
    source = class_folder(tmp_path, [INCOMPLETE, PROGRESSIVE[:-500]])
    assert "'one/1.jpg' holds a damaged" in cli("pack", source, "a.rec", "--baseline", status=1).err
    err = cli("pack", source, "a.rec", "--baseline", "--lenient").err
    assert stored("a.rec") == [INCOMPLETE, PROGRESSIVE[:-500]]
    assert "2 JPEGs stay progressive: 'one/0.jpg' (its scans leave out some detail" in err


@pytest.mark.parametrize("kind", ["images", "masks"])
def test_targets_are_transcoded_too(cli, tmp_path, kind):
    source = class_folder(tmp_path, [PROGRESSIVE])
    put(tmp_path / "targets" / "one" / "0.jpg", PROGRESSIVE)
    cli("pack", source, "a.rec", "--baseline", "--targets", "targets", "--targets-are", kind)
    assert_twins(*stored("a_targets.rec"), PROGRESSIVE)
    assert len(PairedRecordDataset("a.rec", "a_targets.rec")) == 1


def test_where_the_flag_could_do_nothing_it_is_an_error(cli, tmp_path, monkeypatch):
    command = "pack", class_folder(tmp_path, [PROGRESSIVE]), "a.rec", "--baseline"
    assert "means nothing with re-encoding" in cli(*command, "--resize", 32, status=1).err
    monkeypatch.setattr(native, "core", None)
    assert "needs the native extension" in cli(*command, status=1).err
    assert not (tmp_path / "a.rec").exists()


@pytest.mark.parametrize("plain, pays", [(3, True), (99, False)])
def test_pack_and_info_say_when_it_would_pay(cli, tmp_path, plain, pays):
    err = cli("pack", class_folder(tmp_path, [PROGRESSIVE] + [PLAIN] * plain), "a.rec").err
    assert ("1 of 4 images is a progressive JPEG" in err) == ("--baseline" in err) == pays
    assert ("gluon-records extract a.rec DIR" in cli("info", "a.rec").out) == pays
    sample = json.loads(cli("info", "a.rec", "--json").out)["sample"]
    assert (sample["progressive"], sample["baseline_would_pay"]) == (1, pays)


def test_a_rec_file_is_transcoded_by_way_of_extract(cli, tmp_path):
    write_images(tmp_path / "old.rec", [PROGRESSIVE, PLAIN], [[1, 2], [3, 4]], [7, 3])
    assert "extract" in cli("pack", "old.rec", "new.rec", "--baseline", status=1).err
    cli("extract", "old.rec", "unpacked")
    cli("pack", "unpacked/list.lst", "new.rec", "--baseline")
    old, new = ImageRecordDataset("old.rec"), ImageRecordDataset("new.rec")
    assert new.keys.tolist() == old.keys.tolist() and new.labels.tolist() == old.labels.tolist()
    assert np.array_equal(*(next(iter(DataLoader(one, 2)))[0] for one in (old, new)))
    assert "--baseline" not in cli("info", "new.rec").out

import contextlib
import json
import pickle
import shutil
import struct
import warnings
import zlib
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gluon_records import (
    DataLoader,
    ImageRecordDataset,
    PairedRecordDataset,
    RecordError,
    RecordFileDataset,
    recordio,
)
from gluon_records import transforms as T
from gluon_records.cli import main
from gluon_records.errors import BadRecordError
from gluon_records.records.sum_file import crc32_blocks

from ..support import (
    MAGIC,
    checked_labels,
    encode,
    floats,
    noise,
    npy,
    numbered_image,
    numbered_rec,
    offsets_of,
    overwrite,
    same_batches,
    write_images,
    write_payloads,
)

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def summed(path):
    assert main(["checksum", str(path)]) == 0
    return path


def flip(path, offset, bits=1):
    overwrite(path, offset, bytes([path.read_bytes()[offset] ^ bits]))


@pytest.fixture
def rec(tmp_path):
    return summed(numbered_rec(tmp_path / "a.rec", 20))


def relabel(rec, row):
    overwrite(rec, offsets_of(rec)[row] + 12, struct.pack("<f", 77))


@given(st.binary(max_size=3000), st.integers(1, 1500))
def test_the_extension_computes_zlibs_crc(data, size):
    expected = [zlib.crc32(data[at : at + size]) for at in range(0, len(data), size)]
    assert crc32_blocks(data, size).tolist() == expected


def test_the_file_is_as_the_manual_describes_it(tmp_path, executor):
    payloads = [b"", b"abcd" + MAGIC + b"xy", noise(300, 300).tobytes()]
    path = summed(write_payloads(tmp_path / "a.rec", payloads))
    offsets, large = offsets_of(path), payloads[2]
    blocks = [zlib.crc32(large[at : at + 1024]) for at in range(0, len(large), 1024)]
    blocks = np.array(blocks, "<u4").tobytes()
    table = struct.pack("<5q3I", *offsets, offsets[2], 0, *map(zlib.crc32, payloads))
    counts = path.stat().st_size, 3, 1, len(blocks) // 4
    fields = struct.pack("<8sII4Q", b"\x89RECSUM\n", 1, zlib.crc32(blocks), *counts)
    seal = struct.pack("<Q", zlib.crc32(fields + table))
    assert path.with_suffix(".sum").read_bytes() == fields + seal + blocks + table
    assert list(RecordFileDataset(path)) == payloads


def test_none_of_600_changed_bytes_gives_a_changed_sample(tmp_path, executor):
    images = [numbered_image(n) for n in range(6)] + [encode(noise(32, 32), ".png")]
    images.append(npy(noise(32, 32, 1)))
    path = summed(write_images(tmp_path / "a.rec", images, [[n, 1] for n in range(8)]))
    steps = T.CenterCrop(24)
    right = list(ImageRecordDataset(path).transform_first(steps))
    rng, refused = np.random.default_rng(0), 0
    for offset, bits in zip(rng.integers(path.stat().st_size, size=600), rng.integers(1, 256, 600)):
        flip(path, offset, bits)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".* stops before the end")
                dataset = ImageRecordDataset(path, strict=False).transform_first(steps)
            for data, label in DataLoader(dataset, 8, num_workers=0):
                assert np.array_equal(data, [image for image, _ in right])
                assert np.array_equal(label, [label for _, label in right])
        except RecordError:
            refused += 1
        flip(path, offset, bits)
    assert refused > 580  # the rest are padding


def test_every_reader_names_the_changed_record(rec, executor):
    relabel(rec, 10)
    sequential = recordio.MXRecordIO(rec, "r")
    for read in [
        lambda: ImageRecordDataset(rec)[10],
        lambda: RecordFileDataset(rec)[10],
        lambda: PairedRecordDataset(rec, rec, target="image")[10],
        lambda: list(DataLoader(ImageRecordDataset(rec), 4, num_workers=2)),
        lambda: recordio.MXIndexedRecordIO(rec.with_suffix(".idx"), rec, "r").read_idx(10),
        lambda: list(iter(sequential.read, None)),
        lambda: pickle.loads(pickle.dumps(ImageRecordDataset(rec)))[10],
    ]:
        with pytest.raises(BadRecordError, match=r"a\.rec.*match its checksum") as caught:
            read()
        assert caught.value.offset == offsets_of(rec)[10]


def test_a_changed_record_can_be_skipped_in_workers(rec, start_method):
    relabel(rec, 10)
    loader = DataLoader(
        ImageRecordDataset(rec), 4, num_workers=1, thread_pool=False, on_error="skip"
    )
    labels = checked_labels(loader)
    assert len(labels) == 20 and 10 not in labels
    assert [error.key for error in loader.skipped] == [10]


def test_only_some_files_and_some_lines_of_the_index(rec, tmp_path):
    plain = numbered_rec(tmp_path / "plain.rec", 5, first=20)
    index = rec.with_suffix(".idx")
    index.write_text("".join(index.read_text().splitlines(True)[::-3]))
    indexes = [plain.with_suffix(".idx"), index]
    dataset = ImageRecordDataset([plain, rec], index=indexes)
    assert checked_labels(DataLoader(dataset, 4)) == [*range(20, 25), *range(19, 0, -3)]
    relabel(rec, 1)  # the second line that is left
    with pytest.raises(BadRecordError, match=r"record 16 .* checksum"):
        list(DataLoader(ImageRecordDataset([plain, rec], index=indexes), 4))


class TestPatches:
    IMAGE = floats(400, 300)

    @pytest.fixture
    def arrays(self, tmp_path):
        image = self.IMAGE.copy()
        image.view("<u4")[100, 50] = int.from_bytes(MAGIC, "little")  # so it is stored in parts
        return summed(write_images(tmp_path / "a.rec", [npy(image)] * 3)), image

    def patch(self, path, x=40, y=90, width=30, height=20):
        dataset = ImageRecordDataset(path, -1)
        return dataset.transform_first(T.CropResize(x, y, width, height))[1][0]

    @settings(max_examples=25)
    @given(st.integers(0, 399), st.integers(0, 299), st.integers(1, 400), st.integers(1, 300))
    def test_any_window_is_right(self, arrays, executor, x, y, width, height):
        width, height = min(width, 400 - x), min(height, 300 - y)
        found = self.patch(arrays[0], x, y, width, height)
        assert found.tobytes() == arrays[1][y : y + height, x : x + width].tobytes()

    def test_only_what_is_read_is_checked(self, arrays, storage_log):
        path, image = arrays
        start = offsets_of(path)[1] + 32 + 128
        flip(path, start + image[:250].nbytes)
        assert self.patch(path).tobytes() == image[90:110, 40:70].tobytes()
        assert sum(size for kind, _, size in storage_log if kind != "prefetch") < image.nbytes / 8
        with pytest.raises(BadRecordError, match=r"record 1 .* checksum"):
            self.patch(path, 0, 240)

    def test_the_label_is_checked_with_a_patch(self, arrays):
        relabel(arrays[0], 1)
        with pytest.raises(BadRecordError, match="checksum"):
            self.patch(arrays[0])

    def test_a_damaged_checksum_of_a_block_does_not_condemn_the_record(self, arrays):
        path, image = arrays
        blocks = -(-(image.nbytes + 152) // 1024)
        flip(path.with_suffix(".sum"), 56 + 4 * (blocks + image[:95].nbytes // 1024 + 1))
        with pytest.warns(UserWarning, match=r"a\.sum is damaged.*gluon-records checksum"):
            assert self.patch(path, 0, 90, 400).tobytes() == image[90:110].tobytes()
        assert main(["verify", str(path)]) == 1


def rewrite_elsewhere(rec, labels, count=20):
    other = rec.with_name("other.rec")
    write_images(other, [numbered_image(n) for n in range(count)], labels)
    for suffix in (".rec", ".idx"):
        shutil.copyfile(other.with_suffix(suffix), rec.with_suffix(suffix))


def copy_as_text(path):
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])


@pytest.mark.parametrize(
    "change",
    [
        lambda rec: rewrite_elsewhere(rec, None, count=21),
        lambda rec: rewrite_elsewhere(rec, range(100, 120)),
        *(
            lambda rec, at=at: flip(rec.with_suffix(".sum"), at)
            for at in (0, 5, 8, 12, 16, 24, 53, 60)
        ),
        *(lambda rec, size=size: cut(rec.with_suffix(".sum"), size) for size in (0, 3, 9, -1)),
        lambda rec: overwrite(rec.with_suffix(".sum"), 0, bytes(128)),
        lambda rec: copy_as_text(rec.with_suffix(".sum")),
    ],
)
def test_an_unusable_sum_is_an_error_until_it_is_renewed(rec, change):
    change(rec)
    for opened in [
        partial(ImageRecordDataset, rec),
        partial(RecordFileDataset, rec),
        partial(PairedRecordDataset, rec, rec),
        partial(recordio.MXRecordIO, rec, "r"),
        partial(recordio.MXIndexedRecordIO, rec.with_suffix(".idx"), rec, "r"),
    ]:
        with pytest.raises(RecordError, match=r"a\.sum.*records checksum .*\n.*checksums=False"):
            opened()
        unchecked = pickle.loads(pickle.dumps(opened(checksums=False)))
        records = iter(unchecked.read, None) if hasattr(unchecked, "read") else unchecked
        assert len(list(records)) >= 20
    assert main(["extract", str(rec), str(rec.with_name("out"))]) == 1
    assert main(["verify", str(rec)]) == 1
    assert len(list(ImageRecordDataset(summed(rec)))) >= 20
    assert main(["verify", str(rec)]) == 0


def test_without_checksums_a_changed_record_is_read(rec):
    relabel(rec, 3)
    assert ImageRecordDataset(rec, checksums=False)[3][1] == 77


@pytest.mark.parametrize(
    ("damage", "left"),
    [
        (lambda data, at: data[: at + 100], range(12)),
        (lambda data, at: data[:at], range(12)),
        (lambda data, at: data[: at + 100] + data[at + 140 :], [*range(12), *range(13, 20)]),
    ],
    ids=["cut", "cut between records", "bytes lost"],
)
def test_reindex_keeps_the_checksums_of_the_records_that_are_left(rec, damage, left):
    before = rec.with_suffix(".sum").read_bytes()
    rec.write_bytes(damage(rec.read_bytes(), offsets_of(rec)[12]))
    assert main(["reindex", str(rec)]) == 0
    assert rec.with_suffix(".sum.old").read_bytes() == before
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* stops before the end")
        assert checked_labels(DataLoader(ImageRecordDataset(rec), 4)) == list(left)
        relabel(rec, 5)
        with pytest.raises(BadRecordError, match="checksum"):
            ImageRecordDataset(rec)[5]


def test_reindex_vouches_for_no_other_contents(rec, capsys):
    before = rec.with_suffix(".sum").read_bytes()
    rewrite_elsewhere(rec, [*range(15), 7, 7, 7], count=18)
    assert main(["reindex", str(rec)]) == 0
    assert "datasets will refuse the file" in capsys.readouterr().err
    assert rec.with_suffix(".sum").read_bytes() == before


class TestOtherContentsOfTheSameSizesAndLabels:
    @pytest.fixture
    def twins(self, tmp_path):
        images = [[npy(noise(8, 8, 10 * side + n)) for n in range(8)] for side in (0, 1)]
        return [summed(write_images(tmp_path / f"{n}.rec", images[n])) for n in (0, 1)]

    @pytest.mark.parametrize(
        "opened",
        [
            lambda path, other, **options: ImageRecordDataset(path, **options),
            lambda path, other, **options: ImageRecordDataset([other, path], **options).take(12),
            lambda path, other, **options: PairedRecordDataset(other, path, **options),
        ],
        ids=["one file", "a view of several", "targets"],
    )
    def test_a_state_is_refused_if_both_sides_have_checksums(self, twins, opened):
        def loader(path, **options):
            return DataLoader(opened(path, twins[0], **options), 2, True, num_workers=0)

        batches = iter(saving := loader(twins[0]))
        next(batches)
        state = json.loads(json.dumps(saving.state_dict()))
        rest = list(batches)
        with pytest.raises(ValueError, match=r"another loader's.*checksums differ"):
            loader(twins[1]).load_state_dict(state)
        released = {name: value for name, value in state.items() if name != "checksums"}
        for one, checksums in [(state, True), (state, False), (released, True)]:
            resumed = loader(twins[0], checksums=checksums)
            resumed.load_state_dict(one)
            assert same_batches(resumed, rest)

    def test_a_pickle_is_refused(self, twins):
        pickled = pickle.dumps(ImageRecordDataset(twins[0]))
        for suffix in (".rec", ".sum"):
            shutil.copyfile(twins[1].with_suffix(suffix), twins[0].with_suffix(suffix))
        with pytest.raises(RecordError, match="was pickled: their checksums differ"):
            pickle.loads(pickled)


def test_time_stamps_say_nothing(rec):
    rewrite_elsewhere(rec, None)
    relabel(rec, 0)
    with pytest.raises(BadRecordError, match="checksum"):
        ImageRecordDataset(rec)[0]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_one_changed_record_of_very_few_is_damage(tmp_path, count):
    path = summed(numbered_rec(tmp_path / "a.rec", count))
    relabel(path, 0)
    with pytest.raises(BadRecordError, match="checksum"):
        ImageRecordDataset(path)[0]


def test_the_command_does_not_bless_damage_unasked(rec, capsys):
    before = rec.with_suffix(".sum").read_bytes()
    relabel(rec, 3)
    assert main(["verify", str(rec)]) == 1
    assert "record 3 at byte" in capsys.readouterr().out
    assert main(["checksum", str(rec)]) == 1
    assert "--force" in capsys.readouterr().err
    assert rec.with_suffix(".sum").read_bytes() == before
    assert main(["checksum", str(rec), "--force"]) == 0
    assert ImageRecordDataset(rec)[3][1] == 77
    cut(rec, -9)
    assert main(["checksum", str(rec)]) == 1


@pytest.mark.parametrize(
    "content",
    [b"d41d8cd98f00b204e9800998ecf8427e  a.rec\n", b"00000000 RECSUM\n", bytes(range(64))],
)
def test_the_users_own_sum_is_left_alone(tmp_path, content, capsys):
    own = tmp_path / "a.sum"
    own.write_bytes(content)
    rec = numbered_rec(tmp_path / "a.rec", 3)
    assert len(list(ImageRecordDataset(rec))) == 3
    assert main(["verify", str(rec)]) == 0
    assert main(["checksum", str(rec), "--force"]) == 1
    assert "Rename it" in capsys.readouterr().err
    assert own.read_bytes() == content


def test_a_writer_removes_its_own_files_sum_and_no_other(rec):
    with contextlib.closing(recordio.MXRecordIO(rec.with_suffix(".tmp"), "w")) as writer:
        writer.write(b"x")
    assert rec.with_suffix(".sum").exists()
    assert list(RecordFileDataset(rec.with_suffix(".rec")))
    numbered_rec(rec, 20, first=5)
    assert not rec.with_suffix(".sum").exists()

"""An index that leaves out records, or whose lines have swapped their offsets."""

import pickle
import random
import warnings

import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset, RecordError, RecordFileDataset, recordio
from gluon_records.cli import main

from ..support import MAGIC, numbered_image, offsets_of, overwrite, write_payloads

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

IMAGE = numbered_image(0, 16)
LARGE = 300  # too many records for all their frames to be read at opening
LEFT_OUT = r"a\.idx leaves out the valid record .*\n.*index=.*gluon-records reindex"
SWAPPED = r"swapped their offsets.*\n.*gluon-records reindex"


def write(folder, keys, ids=None):
    """Each record's label is its key. The magic word in some cuts them into parts."""
    ids2 = [int.from_bytes(MAGIC, "little") * (key % 7 == 0) for key in keys]
    headers = zip([0] * len(keys), keys, keys if ids is None else ids, ids2)
    payloads = [recordio.pack(header, IMAGE) for header in headers]
    return write_payloads(folder / "a.rec", payloads, list(keys))


def shuffled(items):
    return random.Random(0).sample(list(items), len(items))


def edit(path, change):
    index = path.with_suffix(".idx")
    index.write_text("".join(change(index.read_text().splitlines(True))))
    return index


def exchanged(lines, rows, column):
    """Each of these lines gets the key (column 0) or the offset (1) of the next of them."""
    cells = [line.split() for line in lines]
    values = [cells[row][column] for row in rows]
    for row, value in zip(rows, values[1:] + values[:1]):
        cells[row][column] = value
    return [f"{key}\t{offset}\n" for key, offset in cells]


def loaded(path, **options):
    batches = DataLoader(ImageRecordDataset(path, **options), 32, on_error="skip")
    return np.concatenate([labels for _, labels in batches]).tolist()


def raw(path, **options):
    return [recordio.unpack(record)[0].label for record in RecordFileDataset(path, **options)]


def unpickled_labels(path, **options):
    return pickle.loads(pickle.dumps(ImageRecordDataset(path, **options))).labels.tolist()


READERS = [loaded, raw, unpickled_labels]
LOSSES = {
    "last": lambda lines: lines[:-1],
    "first": lambda lines: lines[1:],
    "between": lambda lines: lines[:5] + lines[6:],
}


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("count", "summed"), [(12, False), (LARGE, False), (LARGE, True)])
def test_opening_finds_a_lost_line(tmp_path, executor, loss, count, summed):
    path = write(tmp_path, shuffled(range(count)) if summed else range(count))
    if summed:
        main(["checksum", str(path)])
    index = edit(path, LOSSES[loss])
    for kind in (ImageRecordDataset, RecordFileDataset):
        with pytest.raises(RecordError, match=LEFT_OUT):
            kind(path)
        assert len(kind(path, index=index)) == count - 1
    assert len(recordio.MXIndexedRecordIO(index, path, "r").keys) == count - 1


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize("order", [list, shuffled])
def test_reading_finds_a_lost_line_that_opening_does_not(tmp_path, executor, read, order):
    path = write(tmp_path, shuffled(range(LARGE)))
    edit(path, order)
    assert sorted(read(path)) == list(range(LARGE))
    index = edit(path, LOSSES["between"])
    assert len(ImageRecordDataset(path)) == LARGE - 1
    with pytest.raises(RecordError, match=LEFT_OUT):
        read(path)
    assert len(read(path, index=index)) == LARGE - 1


def test_a_worker_process_finds_it_too(tmp_path, start_method):
    path = write(tmp_path, shuffled(range(LARGE)))
    edit(path, LOSSES["between"])
    with pytest.raises(RecordError, match=LEFT_OUT):
        list(DataLoader(ImageRecordDataset(path), 32, num_workers=1, thread_pool=False))


def test_the_commands_find_it(tmp_path, capsys):
    path = write(tmp_path, shuffled(range(LARGE)))
    index = edit(path, LOSSES["between"])
    for command in (["verify", str(path)], ["extract", str(path), str(tmp_path / "out")]):
        assert main(command) == 1
        assert "--index" in "".join(capsys.readouterr())
        assert main([*command, "--index", str(index)]) == 0
    edit(path, LOSSES["last"])
    assert main(["info", str(path)]) == 0
    assert "leaves out the valid record" in capsys.readouterr().out


def test_records_that_are_no_images_may_not_be_left_out(tmp_path):
    path = write_payloads(tmp_path / "a.rec", [b"record %d" % n * 9 for n in range(5)])
    edit(path, LOSSES["last"])
    with pytest.raises(RecordError, match=LEFT_OUT):
        RecordFileDataset(path)


def test_a_damaged_record_does_not_hide_the_good_ones_after_it(tmp_path):
    path = write(tmp_path, range(12))
    overwrite(path, offsets_of(path)[5], b"junk")
    edit(path, lambda lines: lines[:5] + lines[7:])
    with pytest.raises(RecordError, match=LEFT_OUT):
        ImageRecordDataset(path)


@pytest.mark.parametrize("count", [30, LARGE])
@pytest.mark.parametrize(("place", "summed"), [(0, False), (32, False), (32, True), (12, True)])
def test_what_reindex_wrote_opens(tmp_path, count, place, summed):
    """The damage is to the frame, the image or the label."""
    keys = [key for key in range(2 * count) if key % 7][:count]
    path = write(tmp_path, keys)
    if summed:
        main(["checksum", str(path)])
    bad = {0, count - 1, *range(3, count, 7)}
    for row in bad:
        overwrite(path, offsets_of(path)[row] + place, b"junk")
    assert main(["reindex", str(path)]) == 0
    warnings.filterwarnings("ignore", ".* stops before the end")  # until the test's end
    for read in READERS:
        assert read(path) == [key for row, key in enumerate(keys) if row not in bad]


def test_the_records_of_a_large_face_file_that_are_no_samples_are_no_gap(tmp_path):
    images = [recordio.pack((0, 0, key, 0), IMAGE) for key in range(1, LARGE)]
    own = [((0, [LARGE, LARGE + 1], 0, 0), b""), ((0, [1, LARGE], LARGE, 0), b"")]
    payloads = images + [recordio.pack(*one) for one in own]
    path = write_payloads(tmp_path / "a.rec", payloads, [*range(1, LARGE), 0, LARGE])
    assert len(loaded(path)) == LARGE - 1 and len(raw(path)) == LARGE + 1
    edit(path, lambda lines: sorted(lines, key=lambda line: int(line.split()[0])))
    assert len(loaded(path)) == LARGE - 1 and main(["verify", str(path)]) == 0


class TestSwaps:
    @pytest.mark.parametrize("rows", [[2, 3], [0, 11], [1, 5, 9]])
    @pytest.mark.parametrize("count", [12, LARGE])
    def test_offsets(self, tmp_path, executor, capsys, rows, count):
        path = write(tmp_path, range(count))
        whole = path.with_suffix(".idx").read_text()
        index = edit(path, lambda lines: exchanged(lines, rows, 1))
        for options in ({}, {"index": index}):
            with pytest.raises(RecordError, match=SWAPPED):
                ImageRecordDataset(path, **options)
        reader = recordio.MXIndexedRecordIO(index, path, "r")
        assert recordio.unpack(reader.read_idx(7))[0].label == 7
        for key in rows * 40:
            with pytest.raises(RecordError, match=SWAPPED):
                reader.read_idx(key)
        assert main(["verify", str(path)]) == 1
        assert "swapped the offsets of the keys" in capsys.readouterr().out
        assert main(["reindex", str(path)]) == 0
        assert index.read_text() == whole

    @pytest.mark.parametrize("read", READERS)
    def test_reading_finds_those_that_leave_the_offsets_in_order(self, tmp_path, executor, read):
        path = write(tmp_path, shuffled(range(LARGE)))
        edit(path, lambda lines: exchanged(lines, [5, 200], 0))
        with pytest.raises(RecordError, match=SWAPPED):
            read(path)

    @pytest.mark.parametrize("order", [list, shuffled])
    @pytest.mark.parametrize(
        "ids",
        [
            [*range(200), *range(100)],
            [*range(200), *range(199, 299)],
            [*range(200), *range(1000, 1100)],
            [0] * LARGE,
            shuffled(range(LARGE)),
        ],
        ids=["merged", "merged and overlapping", "merged with others", "none", "reshuffled"],
    )
    def test_ids_that_are_not_the_keys_are_no_swap(self, tmp_path, ids, order):
        path = write(tmp_path, range(LARGE), ids)
        index = edit(path, order)
        for read in READERS:
            assert sorted(read(path)) == list(range(LARGE))
        reader = recordio.MXIndexedRecordIO(index, path, "r")
        assert [recordio.unpack(reader.read_idx(n))[0].id for n in range(LARGE)] == ids
        assert main(["verify", str(path)]) == 0

    def test_an_index_that_numbers_by_position_is_no_swap(self, tmp_path):
        path = write(tmp_path, range(5), [0, 1, 2, 4, 3])
        assert loaded(path) == list(range(5)) and main(["verify", str(path)]) == 0

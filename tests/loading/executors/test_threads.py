"""Groups of batches, rendered by the extension's own threads."""

import os
import sys
import time
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from gluon_records import DataLoader, ImageRecordDataset, RecordError, native
from gluon_records import transforms as T
from gluon_records.loading.executors.threads import next_group_size

from ...support import (
    by_pillow,
    checked_labels,
    decode,
    encode,
    in_fork,
    noise,
    numbered_image,
    numbered_rec,
    numbers_in,
    offsets_of,
    overwrite,
    run_script,
    same_batches,
    write_images,
)

AUGMENT = T.Compose([T.RandomResizedCrop(16), T.RandomColorJitter(0.3, 0.3), T.ToTensor()])


@pytest.fixture
def alone(monkeypatch):
    """For each image that Python has had to hand to the extension, whether it is a JPEG."""
    kinds, render = [], native.core.render
    monkeypatch.setattr(native.core, "render", lambda *a: kinds.append(a[1]) or render(*a))
    return kinds


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """Record 41 is a BMP, 122 is cut, and 163 is damaged where only decoding can tell."""
    images = [numbered_image(n) for n in range(200)]
    images[41] = encode(decode(images[41]), ".bmp")
    images[122] = images[122][:100]
    images[163] = images[163][:-30] + images[163][-2:]
    return write_images(tmp_path_factory.mktemp("odd") / "odd.rec", images)


@pytest.mark.parametrize("pool", [{"num_workers": 0}, {}], ids=str)
@pytest.mark.parametrize(("seed", "bmps"), [(0, 1), (53, 2)], ids=["jpeg", "bmp"])
def test_only_the_unusual_records_are_done_alone(odd, alone, pool, seed, bmps):
    """The seed decides which record replaces a bad one, and that may be the BMP."""
    options = {"on_error": "skip", "sampler": range(200), "seed": seed, **pool}
    loader = DataLoader(ImageRecordDataset(odd), 10, **options)
    labels = checked_labels(loader)
    assert (len(labels), labels.count(41)) == (200, bmps)
    assert sorted(alone) == [False] * bmps + [True]
    assert [error.key for error in loader.skipped] == [122, 163]


def test_an_error_comes_in_its_own_batch(odd):
    batches, outcomes = iter(DataLoader(ImageRecordDataset(odd), 10)), []
    for _ in range(20):
        try:
            outcomes.append(checked_labels([next(batches)])[0])
        except RecordError as error:
            outcomes.append(error.key)
    assert outcomes == [{120: 122, 160: 163}.get(n, n) for n in range(0, 200, 10)]


@settings(max_examples=25)
@given(
    st.integers(1, 70),
    st.sampled_from(["keep", "discard", "rollover", "pad"]),
    st.sampled_from([None, 0, 1, 9]),
    st.integers(1, 5),
    st.sampled_from([None, (1, 3)]),
)
def test_the_batches_are_those_of_the_calling_thread(odd, size, last, prefetch, workers, shard):
    dataset = ImageRecordDataset([odd, odd]).take(330).transform(AUGMENT)
    options = {"last_batch": last, "seed": 3, "shard": shard, "on_error": "skip"}
    pooled = DataLoader(dataset, size, True, num_workers=workers, prefetch=prefetch, **options)
    alone = DataLoader(dataset, size, True, num_workers=0, **options)
    for _ in range(2):
        these, those = list(pooled), list(alone)
        assert same_batches(these, those) and pooled.state_dict() == alone.state_dict()
        marks = [[(b.pad, b.indices.tolist()) for b in batches] for batches in (these, those)]
        assert marks[0] == marks[1]


def test_a_group_grows_on_evidence_and_shrinks_for_large_records_or_a_slow_disk():
    sizes = [1]
    for lengths, record, seconds in [
        ([64], 10_000, 0.001),
        ([64] * 4, 10_000, 0.001),
        ([64] * 16, 10_000, 0.001),
        ([64] * 64, 10_000, 0.001),
        ([1], 10_000, 0.001),  # an epoch's tail
        ([64] * 64, 10_000, 2),
        ([64] * 16, 2_000_000, 0.1),
    ]:
        sizes.append(next_group_size(sizes[-1], lengths, record * sum(lengths), 0, seconds))
    assert sizes == [1, 4, 16, 64, 64, 64, 16, 2]
    assert next_group_size(16, [64] * 16, 32 << 20, 32 << 20, 0.1) == 4  # PNGs, held in memory


@pytest.mark.parametrize("label", [7.0, [7.0, 2.0], [7.0] * 300], ids=["scalar", "short", "long"])
def test_long_labels_and_long_headers_are_usual(tmp_path, alone, label):
    image, comment = numbered_image(7), b"\xff\xfe\x40\x02" + b"\xff\xc0" * 0x2000
    rec = write_images(
        tmp_path / "a.rec", [image, image[:2] + comment * 3 + image[2:]], [label] * 2
    )
    ((images, labels),) = DataLoader(ImageRecordDataset(rec), 2)
    assert labels.tolist() == [label] * 2 and np.array_equal(images, [decode(image)] * 2)
    assert not alone


def test_a_label_that_is_longer_than_those_sampled_is_whole(tmp_path):
    labels = [[1.0, 2.0, 3.0] if n in (10, 11) else [1.0, 2.0] for n in range(400)]
    rec = write_images(tmp_path / "a.rec", [numbered_image(0)] * 400, labels)
    loader = DataLoader(ImageRecordDataset(rec), 2)
    assert [one for _, some in loader for one in some.tolist()] == labels


def test_a_file_rewritten_between_planning_and_reading_gives_no_mixed_sample(tmp_path):
    rec = write_images(
        tmp_path / "a.rec", [numbered_image(n).ljust(2000, b"\0") for n in range(99)]
    )
    other = write_images(tmp_path / "b.rec", [numbered_image(255).ljust(2000, b"\0")] * 99)
    batches = iter(DataLoader(ImageRecordDataset(rec), 1))
    checked_labels(next(batches) for _ in range(40))
    time.sleep(0.1)
    overwrite(rec, 0, other.read_bytes())
    with pytest.raises(RecordError, match="was modified"):
        checked_labels(batches)


@pytest.mark.parametrize("workers", [0, 2])
def test_ctrl_c_at_any_line_of_the_bookkeeping_loses_nothing(rec, workers):
    """But for the batch that is being handed over."""

    def interrupt(frame, event, argument):
        if frame.f_code.co_name in (
            "fill",
            "_schedule",
            "_pull",
            "tasks",
            "start",
            "wait",
            "schedule",
        ):
            if "gluon_records" in frame.f_code.co_filename and next(lines) == line:
                raise KeyboardInterrupt
            return interrupt

    for line in range(0, 500, 3):
        loader = DataLoader(ImageRecordDataset(rec).take(24), 4, num_workers=workers, timeout=5)
        batches, labels, lines = iter(loader), [], iter(range(10**6))
        sys.settrace(interrupt)
        try:
            labels.extend(label for _, some in batches for label in some)
        except KeyboardInterrupt:
            labels += checked_labels(batches)
        finally:
            sys.settrace(None)
        assert labels == sorted(set(labels)) and len(labels) >= 20, line
        assert checked_labels(loader) == [*range(24)], line


@pytest.mark.parametrize("case", ["exif", "boxes", "sampler", "subset", "files"])
def test_what_is_unusual_still_needs_no_python(tmp_path, alone, case):
    exif = Image.Exif()
    exif[274] = 1
    images = [
        by_pillow(decode(numbered_image(n)), "JPEG", quality=98, exif=exif) for n in range(40)
    ]
    rec = write_images(tmp_path / "a.rec", images, [[2, 5, n, 0, 0, 1, 1] for n in range(40)])
    if case == "subset":
        rec.with_suffix(".idx").write_text("".join(f"{n} {offsets_of(rec)[n]}\n" for n in (19, 39)))
    dataset = ImageRecordDataset(
        [rec] * (300 if case == "files" else 1),
        index=rec.with_suffix(".idx") if case == "subset" else None,
        exif=case == "exif",
        label="boxes" if case == "boxes" else "stored",
    ).transform(T.RandomFlipLeftRight())
    batches = list(DataLoader(dataset, 8, sampler=range(40) if case == "sampler" else None))
    numbers = np.concatenate([numbers_in(data) for data, _ in batches])
    assert numbers.tolist() == dataset.keys.tolist() and not alone


def test_large_pngs_after_many_jpegs_are_not_all_held_at_once(tmp_path):
    jpeg, png = encode(noise(8, 8)), encode(noise(600, 600), ".png")
    dataset = ImageRecordDataset(write_images(tmp_path / "a.rec", [jpeg] * 16 + [png]))
    dataset = dataset.sample([0] * 3000 + [16] * 200).transform(T.CenterCrop(4))
    tracemalloc.start()
    try:
        count = sum(len(data) for data, _ in DataLoader(dataset, 4, num_workers=2))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 3200 and peak < 100 * len(png)


def test_a_change_is_noticed_though_the_epoch_was_read_before_it(tmp_path):
    rec = numbered_rec(tmp_path / "a.rec", 20)
    loader = DataLoader(ImageRecordDataset([rec, numbered_rec(tmp_path / "b.rec", 20)]), 10)
    list(loader)
    time.sleep(0.2)
    os.truncate(rec, 100)
    with pytest.raises(RecordError, match="was shortened"):
        list(loader)


def test_closing_and_forking_in_mid_epoch(rec):
    loader = DataLoader(ImageRecordDataset(rec).transform(T.Resize(300)), 4)
    batches = iter(loader)
    labels = checked_labels([next(batches)])
    assert in_fork(lambda: checked_labels(batches) == [*range(4, 100)])
    for batch in batches:
        labels += checked_labels([batch])
        loader.close()
    assert labels == [*range(100)]


def test_exiting_while_the_threads_are_at_work(rec, tmp_path):
    source = """
        import sys
        from gluon_records import DataLoader, ImageRecordDataset, transforms as T
        batches = iter(DataLoader(ImageRecordDataset(sys.argv[1]).transform(T.Resize(1500)), 20))
        print(len(next(batches)[0]))
    """
    assert run_script(tmp_path, source, rec) == ("20\n", "")

"""Which records ImageRecordIter reads, in what order, and how it differs from MXNet's."""

import asyncio
import threading

import numpy as np
import pytest

from gluon_records import recordio
from gluon_records.errors import ReadError, RecordError
from gluon_records.records import file_order

from ..support import (
    MAGIC,
    checked_labels,
    numbered_image,
    numbered_rec,
    write_images,
    write_payloads,
)
from .iterators import epoch, labels, mx, ours, theirs


@pytest.fixture
def folder(tmp_path):
    numbered_rec(tmp_path / "a.rec", 5)
    numbered_rec(tmp_path / "b.rec", 6, first=5)
    return tmp_path


def test_several_files_joined_by_semicolons(folder):
    joined = f"{folder}/b.rec;{folder}/a.rec"
    expected = [*range(5, 11), *range(5)]
    assert labels(ours(joined)) == labels(theirs(joined)) == expected
    assert labels(ours(joined + ";", path_imgidx=joined.replace(".rec", ".idx"))) == expected
    assert labels(ours(numbered_rec(folder / "c;d.rec", 3))) == [0, 1, 2]
    with pytest.raises(FileNotFoundError, match=r"missing\.rec"):
        ours(f"{folder}/a.rec;{folder}/missing.rec")


# What becomes of the lines of an index.
EDITS = {
    "reversed": lambda lines: lines[::-1],
    "without the first": lambda lines: lines[1:],
    "without the last": lambda lines: lines[:-1],
    "without one between": lambda lines: lines[:2] + lines[3:],
    "renumbered": lambda lines: [f"{n}\t{one.split()[1]}\n" for n, one in enumerate(lines[::2])],
    "with a record twice": lambda lines: [*lines, "99\t0\n"],
    "of another file": lambda lines: [f"{n}\t{12 * n}\n" for n in range(5)],
    "empty": lambda lines: [],
    "no index at all": lambda lines: ["a note"],
}


def _edit_index(path, edit):
    index = path.with_suffix(".idx")
    index.write_text("".join(edit(index.read_text().splitlines(True))))
    return str(index)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("edit", EDITS)
def test_an_index_that_was_not_given_changes_nothing(folder, executor, edit):
    path = folder / "a.rec"
    _edit_index(path, EDITS[edit])
    assert labels(ours(path)) == labels(theirs(path)) == [0, 1, 2, 3, 4]
    assert sorted(labels(ours(path, shuffle=True))) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("first", [0, 1])
def test_a_given_index_leaves_the_order_to_the_file(folder, first):
    path = folder / "a.rec"
    index = _edit_index(path, lambda lines: lines[first:][::-1])
    assert labels(ours(path, path_imgidx=index)) == labels(theirs(path, path_imgidx=index))


@pytest.fixture
def no_scan(monkeypatch):
    monkeypatch.setattr(file_order, "scan", lambda file: pytest.fail(f"{file.path} was scanned"))


def test_a_whole_index_saves_the_scan(tmp_path, executor, no_scan):
    # The magic word in each header cuts its record into parts.
    header_id = int.from_bytes(MAGIC, "little")
    payloads = [recordio.pack((0, n, n, header_id), numbered_image(n)) for n in range(5)]
    path = write_payloads(tmp_path / "a.rec", payloads)
    _edit_index(path, EDITS["reversed"])
    assert labels(ours(path)) == labels(theirs(path)) == [0, 1, 2, 3, 4]


def test_insightfaces_own_records_are_no_gap(tmp_path, no_scan):
    own = [recordio.pack((0, label, key, 0), b"") for key, label in [(0, [5, 6]), (5, [1, 5])]]
    faces = [recordio.pack((0, key, key, 0), numbered_image(key)) for key in range(1, 5)]
    payloads, keys = [*faces[:2], own[0], *faces[2:], own[1]], [1, 2, 0, 3, 4, 5]
    assert labels(ours(write_payloads(tmp_path / "a.rec", payloads, keys))) == [1, 2, 3, 4]


def test_no_gap_in_the_index_of_a_large_file_goes_unnoticed(tmp_path, monkeypatch):
    monkeypatch.setattr(file_order, "_CHUNK", 4)
    monkeypatch.setattr(file_order, "_SAMPLE", 2)
    path = numbered_rec(tmp_path / "a.rec", 12)
    _edit_index(path, EDITS["without one between"])
    assert labels(ours(path)) == list(range(12))
    # Neither the keys nor the sample show this gap, so the file opens without a scan.
    index = _edit_index(path, lambda lines: [f"{n}\t{s.split()[1]}\n" for n, s in enumerate(lines)])
    batches = ours(path)
    with pytest.raises(RecordError, match=r"does not list all its records.\n.* path_imgidx"):
        labels(batches)
    assert labels(ours(path, path_imgidx=index)) == [0, 1, *range(3, 12)]


def test_damage_that_an_index_leaves_out_needs_that_index(folder):
    path = folder / "a.rec"
    index = _edit_index(path, EDITS["without the last"])
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(RecordError, match="give it as path_imgidx"):
        ours(path)
    with pytest.warns(UserWarning, match="stops before the end"):
        assert labels(ours(path, path_imgidx=index)) == [0, 1, 2, 3]


def test_a_damaged_sum_is_an_error_unless_checksums_are_off(folder):
    (folder / "a.sum").write_bytes(b"")
    for options in ({}, {"path_imgidx": str(folder / "a.idx")}):
        with pytest.raises(RecordError, match="checksums=False"):
            ours(folder / "a.rec", **options)
        assert labels(ours(folder / "a.rec", checksums=False, **options)) == [0, 1, 2, 3, 4]


def test_a_damaged_record_gets_no_advice_about_options_that_do_not_exist(tmp_path):
    path = write_images(tmp_path / "a.rec", [numbered_image(0)[:-30], numbered_image(1)])
    with pytest.raises(RecordError, match=r"a\.rec: record 0 .*\nCopy the file again") as caught:
        ours(path).next()
    assert "on_error" not in str(caught.value) and "strict" not in str(caught.value)


def test_the_filler_is_counted_after_an_error(tmp_path):
    path = write_images(tmp_path / "a.rec", [numbered_image(number) for number in range(11)])
    options = {"shuffle": True, "seed": 1, "seed_aug": 2}
    bad = ours(path, **options).getindex()[3]
    images = [b"bad" if number == bad else numbered_image(number) for number in range(11)]
    batches = ours(write_images(tmp_path / "b.rec", images), **options)
    with pytest.raises(RecordError):
        batches.next()
    assert [batch.pad for batch in batches] == [0, 1]


def test_a_folder_stands_for_its_record_files(folder):
    (folder / "notes.txt").write_text("Two files.")
    assert labels(ours(folder)) == list(range(11))
    for path in [*folder.glob("*.idx"), folder / "notes.txt"]:  # MXNet would read them as records
        path.unlink()
    (folder / "b.rec").rename(folder / "part-001")
    assert labels(ours(folder)) == sorted(labels(theirs(folder))) == list(range(11))
    (folder / "empty").mkdir()
    with pytest.raises(FileNotFoundError, match=r"empty holds no \.rec file"):
        ours(folder / "empty")


@pytest.fixture
def url(folder):
    """Of `folder`, on a server of ranges that wants a header."""
    pytest.importorskip("fsspec")
    web = pytest.importorskip("aiohttp.web")

    async def serve(request):
        path = folder / request.match_info["name"]
        if request.headers.get("X-Key") != "open":
            raise web.HTTPForbidden
        return web.FileResponse(path) if path.exists() else web.Response(status=404)

    application, loop = web.Application(), asyncio.new_event_loop()
    application.router.add_get("/{name}", serve)
    runner = web.AppRunner(application, shutdown_timeout=0.1)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0).start())
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.run_until_complete(runner.cleanup())
    loop.close()


def test_every_path_may_be_a_url(folder, url):
    (folder / "b.idx").rename(folder / "other.idx")
    (folder / "a.lst").write_text("".join(f"{n}\t{n + 50}\t{n}.jpg\n" for n in range(6)))

    def opened(root, **options):
        paths = {"path_imgidx": f"{root}/a.idx;{root}/other.idx", "path_imglist": f"{root}/a.lst"}
        options.update(paths, mean_img=f"{root}/mean.bin", shuffle=True, rand_crop=True, seed=2)
        return ours(f"{root}/a.rec?token=secret;{root}/b.rec" if root == url else root, **options)

    expected = epoch(opened(folder))
    assert sorted(expected[1]) == sorted([*range(50, 55), *range(50, 56)])  # by the ids
    access = {"storage_options": {"headers": {"X-Key": "open"}}}
    found = epoch(opened(url, cache_dir=folder / "cache", cache_size=1 << 30, **access))
    assert all(map(np.array_equal, found, expected)) and any((folder / "cache").iterdir())
    with pytest.raises(ReadError, match="403"):
        opened(url)
    with pytest.raises(ValueError, match="cache_size limits cache_dir"):
        opened(url, cache_size=1, **access)
    with pytest.raises(ValueError, match=r"/a\.rec has 1 labels to a record"):
        next(ours(f"{url}/a.rec?token=secret", label_width=2, **access))


def test_a_url_is_read_whole_or_refused(folder, url):
    access = {"storage_options": {"headers": {"X-Key": "open"}}}
    _edit_index(folder / "a.rec", EDITS["reversed"])
    assert labels(ours(f"{url}/a.rec", **access)) == labels(theirs(folder / "a.rec"))
    _edit_index(folder / "b.rec", EDITS["without one between"])
    with pytest.raises(RecordError, match="does not list all its records"):
        labels(ours(f"{url}/b.rec", **access))


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("seeds", [(0, 1), (0, 1, 2), (5, 5, 5), (7, -3, 0)])
def test_parts_hold_each_record_once_whatever_their_seeds(rec, seeds, workers):
    options = {"shuffle": True, "batch_size": 11, "num_parts": len(seeds)}
    parts = [
        ours(rec, seed=seed, part_index=rank, preprocess_threads=workers, **options)
        for rank, seed in enumerate(seeds)
    ]
    unseeded = [ours(rec, part_index=rank, **options) for rank in range(len(seeds))]
    epochs = [list(map(labels, parts)) for _ in range(3)]
    for found in epochs:
        assert sorted(label for part in found for label in part) == list(range(100))
        for seed, part, expected in zip(seeds, found, map(labels, unseeded)):
            assert sorted(part) == sorted(expected) and (part == expected) == (seed == 0)
    assert sorted(epochs[0][0]) != sorted(epochs[1][0])
    assert len({len(list(part)) for part in parts}) == 1


def test_parts_stay_in_step_after_an_epoch_that_was_cut_short(rec):
    parts = [ours(rec, shuffle=True, num_parts=2, part_index=rank, seed=rank) for rank in (0, 1)]
    for part in parts:
        next(part)
        part.reset()
    assert sorted(labels(parts[0]) + labels(parts[1])) == list(range(100))


def test_a_seeded_part_keeps_images_labels_and_keys_together(rec):
    batches = list(ours(rec, shuffle=True, seed=1, num_parts=2, part_index=1))
    found = checked_labels((batch.data[0] / 255, batch.label[0]) for batch in batches)
    assert found == [key for batch in batches for key in batch.index]


def test_small_images_are_enlarged(rec):
    batches = ours(rec, batch_size=50, data_shape=(3, 40, 50), rand_crop=True)
    assert checked_labels((b.data[0] / 255, b.label[0]) for b in batches) == list(range(100))


def _state(batches):
    return batches.getdata().asnumpy().tolist(), batches.getlabel().asnumpy().tolist()


def test_stepping_by_hand(folder):
    mine, reference = ours(folder / "b.rec"), theirs(folder / "b.rec")
    assert _state(mine) == _state(reference)  # before any step, it is the first batch
    reference.next()
    assert mine.iter_next() and _state(mine) == _state(reference) and mine.getpad() == 0
    assert mine.iter_next() and reference.iter_next()
    assert _state(mine) == _state(reference) and mine.getpad() == reference.getpad() == 2
    assert mine.getindex().tolist() == [4, 5, 0, 1]
    assert not mine.iter_next() and not reference.iter_next()


def test_looking_at_the_first_batch_does_not_use_it_up(rec):
    batches = ours(rec, shuffle=True)
    first = batches.getlabel().asnumpy().tolist()
    found = labels(batches)
    assert found[:4] == first and found == labels(ours(rec, shuffle=True))


def test_the_batch_size_cannot_be_assigned(rec):
    batches = ours(rec)
    with pytest.raises(AttributeError, match="new iterator with batch_size=8"):
        batches.batch_size = 8
    assert batches.batch_size == len(next(batches).data[0]) == 4


def test_mxnets_wrappers_take_it(folder):
    resized = mx.io.ResizeIter(ours(folder / "a.rec"), 3)
    assert [batch.label[0][0].asscalar() for batch in resized] == [0, 4, 0]
    assert labels(mx.io.PrefetchingIter(ours(folder / "a.rec"))) == list(range(5))


# Each of the rest is a row of docs/reference/image-record-iter.md.


def test_only_mxnet_reads_records_that_the_given_index_leaves_out(folder):
    path = folder / "a.rec"
    index = _edit_index(path, EDITS["without one between"])
    assert labels(ours(path, path_imgidx=index)) == [0, 1, 3, 4]
    assert labels(theirs(path, path_imgidx=index)) == [0, 1, 2, 3, 4]


def test_only_mxnets_next_epoch_starts_after_the_filler(folder):
    mine, reference = ours(folder / "b.rec"), theirs(folder / "b.rec")
    assert labels(mine) == labels(mine) == labels(reference) == [5, 6, 7, 8, 9, 10]
    assert labels(reference) == [7, 8, 9, 10]


def test_without_round_batch_only_ours_counts_the_filler(folder):
    mine, reference = (of(folder / "b.rec", round_batch=False) for of in (ours, theirs))
    assert [batch.pad for batch in mine] == [0, 2]
    assert [batch.pad for batch in reference] == [0, 0]

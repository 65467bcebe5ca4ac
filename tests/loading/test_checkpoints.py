"""The state beside previews and other loops, and after the data has gone."""

import os
from itertools import islice

import pytest

from gluon_records import DataLoader, ImageRecordDataset, PairedRecordDataset, RecordError

from ..support import checked_labels, numbered_rec


def place(loader):
    state = loader.state_dict()
    return state["epoch"], state["position"]


@pytest.fixture(params=[0, 2], ids=["inline", "threads"])
def make(rec, request):
    dataset = ImageRecordDataset(rec).take(26)
    return lambda: DataLoader(dataset, 4, shuffle=True, seed=0, num_workers=request.param)


@pytest.mark.parametrize("preview", [lambda loader: next(iter(loader)), iter, list])
def test_a_preview_does_not_spoil_the_checkpoint(make, preview):
    loader, labels = make(), []
    for step, batch in enumerate(loader):
        labels += checked_labels([batch])
        if step == 1:
            preview(loader)
        if step == 3:
            assert place(loader) == (0, 16) and loader.epoch == 0
            state = loader.state_dict()
    resumed = make()
    resumed.load_state_dict(state)
    assert checked_labels(resumed) == labels[16:]
    assert place(loader) == (1, 0) and checked_labels(loader) == checked_labels(resumed)


def test_a_preview_in_every_step_is_new_each_time_and_costs_no_epoch(make):
    loader, plain, previews = make(), make(), []
    for _ in range(2):
        labels = []
        for batch in loader:
            labels += checked_labels([batch])
            previews.append(tuple(next(iter(loader)).indices))
        assert labels == checked_labels(plain)
    assert len(set(previews)) == 14 and place(loader) == (2, 0)


def resumed_after(make, batches):
    """A loader with the state after that many batches, and the labels that are still to come."""
    loader, resumed = make(), make()
    rest = iter(loader)
    for _ in range(batches):
        next(rest)
    resumed.load_state_dict(loader.state_dict())
    return resumed, [checked_labels(rest), checked_labels(loader)]


@pytest.mark.parametrize("done", [0, 2, 6])
@pytest.mark.parametrize("taken", [0, 1])
@pytest.mark.parametrize("choice", ["none", "epoch", "set_epoch", "set_epoch first"])
def test_the_loop_after_a_preview_starts_at_the_saved_position(make, done, taken, choice):
    loader, expected = resumed_after(make, done)
    if choice == "set_epoch first":
        loader.set_epoch(0)
    preview = iter(loader)
    assert checked_labels(islice(preview, taken)) == expected[0][: 4 * taken]
    if choice == "epoch":
        loader.epoch = loader.epoch
    elif choice == "set_epoch":
        loader.set_epoch(loader.epoch)
    assert [checked_labels(loader), checked_labels(loader)] == expected


@pytest.mark.parametrize(("done", "taken"), [(2, [2]), (2, [1, 1]), (6, [None])], ids=str)
def test_only_the_first_iterator_is_a_preview_and_only_of_one_batch(make, done, taken):
    loader, expected = resumed_after(make, done)
    for count in taken:
        list(islice(loader, count))
    assert checked_labels(loader) == expected[1]


def test_a_preview_inside_the_first_step_after_resuming_spoils_nothing(make):
    loader, expected = resumed_after(make, 2)
    labels = []
    for batch in loader:
        labels += checked_labels([batch])
        assert place(loader) == (0, 8 + len(labels))
        next(iter(loader))
    assert [labels, checked_labels(loader)] == expected


def test_the_state_follows_the_loop_that_last_delivered(make):
    loader = make()
    first = iter(loader)
    next(first)
    second = iter(loader)
    assert place(loader) == (0, 4)
    for batches, expected in [(second, (1, 4)), (first, (0, 8)), (second, (1, 8))]:
        next(batches)
        assert place(loader) == expected


def test_loops_side_by_side_never_share_an_epoch(make):
    loader = make()
    firsts = [tuple(b.indices) for _ in range(2) for b in [*zip(loader, loader)][0]]  # noqa: RUF015
    assert len(set(firsts)) == 4


def test_a_loop_from_before_the_epoch_was_set_does_not_take_it_back(make):
    loader = make()
    batches = iter(loader)
    next(batches)
    loader.epoch = 7
    assert len(list(batches)) == 6 and place(loader) == (7, 0)


@pytest.mark.parametrize("change", [lambda path: os.utime(path, (1, 1)), os.unlink])
@pytest.mark.parametrize("paired", [False, True])
def test_a_state_can_be_taken_after_the_file_has_changed(tmp_path, change, paired):
    def opened():
        path = numbered_rec(tmp_path / "a.rec", 26)
        dataset = PairedRecordDataset(path, path) if paired else ImageRecordDataset(path)
        return DataLoader(dataset, 4, num_workers=0)

    loader = opened()
    batches = iter(loader)
    next(batches)
    change(tmp_path / "a.rec")
    with pytest.raises(RecordError, match="while open"):
        next(batches)
    state, resumed = loader.state_dict(), opened()
    resumed.load_state_dict(state)
    assert next(iter(resumed)).indices.tolist() == [4, 5, 6, 7]

"""The memory for reading ahead is used again, but never while a piece of it is."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gluon_records.storage.arena import SLAB_SIZE, SMALLEST_PIECE, Arena

SIZES = st.sampled_from([0, 9, SMALLEST_PIECE, SLAB_SIZE // 3, SLAB_SIZE, SLAB_SIZE + 1])


def address(piece):
    return np.frombuffer(piece, np.uint8).ctypes.data


@given(st.lists(st.tuples(SIZES, st.integers(0, 9)), max_size=16))
def test_pieces_never_overlap_and_all_but_one_slab_is_given_up(steps):
    arena, kept = Arena(), {}
    for size, place in steps:
        piece = arena.empty(size)
        assert len(piece) == size and not piece.readonly
        kept[place] = np.frombuffer(piece[size // 2 :], np.uint8)  # a view of a part is enough
        del piece
        spans = sorted((address(one), address(one) + len(one)) for one in kept.values() if len(one))
        assert all(end <= start for (_, end), (start, _) in zip(spans, spans[1:]))
    kept.clear()
    assert arena.size <= SLAB_SIZE


def test_a_slab_is_used_again():
    arena = Arena()
    kept, gone = arena.empty(SLAB_SIZE), arena.empty(SLAB_SIZE)
    gone[:5] = b"older"
    del gone
    assert arena.empty(SLAB_SIZE)[:5] == b"older" and arena.size == 2 * len(kept)

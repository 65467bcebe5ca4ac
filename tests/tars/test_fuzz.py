import random
from collections import Counter

from ..fuzz import mutated
from .fuzz import index_round, member_round, tar_round


def test_mutated_tars_indexes_and_members(tmp_path):
    rng, tally = random.Random(0), Counter()
    for _ in range(4):
        tar_round(tmp_path / "a.tar", rng, mutated, tally)
        index_round(tmp_path / "a.tar", rng, mutated, tally)
        member_round(rng, mutated)
    assert len(tally) == 4 and min(tally.values()) > 2

"""Random generators that the user's code holds, in worker processes."""

import gc
import importlib
import random
from functools import partial

import numpy as np
import pytest

from gluon_records import DataLoader
from gluon_records.loading.generators import find_generators

GLOBAL, BY_STRING = np.random.default_rng(), random.Random()
both_methods = pytest.mark.parametrize("start_method", ["fork", "spawn"], indirect=True)


class Draws:
    """A sample has one number from each of its generators."""

    of_class = np.random.default_rng()

    def __init__(self):
        self.new, self.other = np.random.default_rng(), np.random.default_rng()
        self.twister = np.random.Generator(np.random.MT19937(1))
        self.old, self.python = np.random.RandomState(), random.Random()
        self.old.normal()  # which leaves a second number in its cache
        self.python.gauss(0, 1)
        self.method = random.Random(3).random
        self.nested = [{"deep": (number,)} for number in range(500)]
        self.nested[321]["deep"] = (np.random.default_rng(4),)

    def __len__(self):
        return 6

    def __getitem__(self, index):
        generators = self.new, self.other, self.twister, self.nested[321]["deep"][0], self.of_class
        numbers = [one.random() for one in (*generators, GLOBAL, globals()["BY_STRING"])]
        numbers += self.old.normal(), self.python.gauss(0, 1), self.method(), np.random.rand()
        if hasattr(self.new, "spawn"):
            numbers.append(self.new.spawn(1)[0].random())
        return np.array(numbers)


def epochs(loader, count=2):
    return np.array([np.asarray(batch) for _ in range(count) for batch in loader])


def all_differ(numbers):
    return len(np.unique(numbers)) == numbers.size


@both_methods
def test_they_follow_the_seed_and_never_repeat(start_method):
    def run(**options):
        return epochs(DataLoader(Draws(), 1, **options))

    first = run(seed=0, num_workers=2)
    assert all_differ(np.array([first, run(seed=1, num_workers=1, persistent_workers=True)]))
    assert np.array_equal(first, run(seed=0, num_workers=1, persistent_workers=True))


def test_the_programs_own_copies_are_left_alone(forking):
    dataset = Draws()
    before = dataset.new.bit_generator.state, dataset.python.getstate()
    gc.freeze()  # as programs do before they fork
    assert all_differ(epochs(DataLoader(dataset, 1, num_workers=2)))
    assert (dataset.new.bit_generator.state, dataset.python.getstate()) == before


class Calls:
    def __init__(self, *functions):
        self.functions = functions

    def __len__(self):
        return 6

    def __getitem__(self, index):
        return np.array([float(function()) for function in self.functions])


def test_two_that_are_in_step_stay_so(forking):
    dataset = Calls(*(np.random.default_rng(seed).random for seed in (7, 7, 8)))
    numbers = epochs(DataLoader(dataset, 1, num_workers=2))
    assert np.array_equal(numbers[..., 0], numbers[..., 1]) and all_differ(numbers[..., 1:])


def test_closures_defaults_and_other_modules(forking, tmp_path, monkeypatch):
    (tmp_path / "my_noise.py").write_text("import random\nclass Box: rng = random.Random()")
    (tmp_path / "my_step.py").write_text(
        "def draw():\n import my_noise\n return my_noise.Box.rng.random()"
    )
    monkeypatch.syspath_prepend(tmp_path)
    step, enclosed = importlib.import_module("my_step"), random.Random()
    step.draw()
    dataset = Calls(step.draw, lambda: enclosed.random(), lambda rng=random.Random(): rng.random())  # noqa: B008
    assert all_differ(epochs(DataLoader(dataset, 1, num_workers=2)))


def test_the_search_runs_none_of_the_users_code_and_ends_on_circles():
    class Guarded:
        def __getattribute__(self, name):
            raise AssertionError(name)

    hidden, samples = random.Random(), [[] for _ in range(5000)]
    for sample in samples:
        sample += samples, sample
    cells = np.empty(1, object)
    cells[0] = [Guarded(), random.SystemRandom(), random.random, np.random.rand, hidden]
    samples[-1].append(cells)
    of_this_module = [BY_STRING, GLOBAL.bit_generator]
    assert find_generators(samples).generators == [hidden, *of_this_module]


def test_two_pipelines_of_albumentations_with_one_seed_stay_in_step(forking):
    A = pytest.importorskip("albumentations")
    image = np.arange(10**6, dtype=np.float32).reshape(1000, 1000, 1)

    def corner(pipeline):
        return pipeline(image=image)["image"].item()

    pipelines = [A.Compose([A.RandomCrop(1, 1)], seed=seed) for seed in (7, 7, 8)]
    dataset = Calls(*(partial(corner, pipeline) for pipeline in pipelines))
    numbers = epochs(DataLoader(dataset, 1, num_workers=2, seed=0))
    assert np.array_equal(numbers[..., 0], numbers[..., 1]) and all_differ(numbers[..., 1:])


def test_in_the_workers_of_gluons_own_loader(mx, forking):
    from gluon_records.gluon import batched

    def run(workers):
        loader = mx.gluon.data.DataLoader(**batched(Draws(), 1, seed=0), num_workers=workers)
        return np.array([batch.asnumpy() for batch in loader])

    assert all_differ(run(2)) and np.array_equal(run(1), run(2))

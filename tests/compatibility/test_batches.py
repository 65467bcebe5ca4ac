import numpy as np
import pytest

from . import outputs
from .case import missing
from .cases import CASES

DIGESTS, SPREADS = map(outputs.read_json, (outputs.DIGESTS, outputs.SPREADS))


@pytest.fixture(scope="module")
def pixels():
    with np.load(outputs.PIXELS) as file:
        return dict(file)


@pytest.mark.filterwarnings("ignore:The transform `ToTensor\\(\\)` is deprecated")
@pytest.mark.parametrize("name", CASES)
def test_the_output_is_the_releases(name, executor, folder, pixels):
    case = CASES[name]
    if module := missing(case.needs):
        pytest.skip(f"could not import {module}")
    for workers in case.workers:
        key = case.key(name, executor, workers)
        digests, arrays = outputs.summarize(case.run(folder, workers), case.inexact)
        assert digests == DIGESTS[key], f"with {workers} workers"
        for field, array in arrays.items():
            gaps = outputs.distance(array, pixels[f"{key}, {field}"])
            limits = outputs.tolerance(SPREADS[f"{key}, {field}"], array.dtype)
            assert gaps["max"] <= limits["max"], f"{field}, with {workers} workers"
            assert gaps["mean"] <= limits["mean"], f"{field}, with {workers} workers"


def test_no_recorded_case_was_dropped():
    keys = {
        case.key(name, executor, workers)
        for name, case in CASES.items()
        for executor in ("native", "opencv")
        for workers in case.workers
    }
    assert keys == DIGESTS.keys()

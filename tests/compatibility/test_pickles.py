import importlib

import numpy as np
import pytest

from . import RELEASES, outputs
from .case import missing
from .pickles import archives, files
from .pickles.cases import GROUPS

RECORDED = [
    (release, group, name)
    for release in RELEASES
    for group in GROUPS
    for name in archives.read_digests(release, group)
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return files.write(tmp_path_factory.mktemp("pickled"))


@pytest.mark.filterwarnings("ignore:The transform `ToTensor\\(\\)` is deprecated")
@pytest.mark.filterwarnings("ignore:numpy.core.numeric is deprecated")
@pytest.mark.parametrize(("release", "group", "name"), RECORDED)
def test_a_releases_pickle_gives_what_it_gave(release, group, name, folder):
    module, cases, needs = GROUPS[group]
    if lacking := missing([module, *needs]):
        pytest.skip(f"could not import {lacking}")
    api, case = importlib.import_module(module), cases[name]

    def summarize(value):
        return outputs.summarize(case.read(value, api, folder), case.inexact)

    new_pixels = summarize(case.make(api, folder))[1] if case.inexact else {}
    for protocol in archives.PROTOCOLS:
        data = archives.read_pickles(release, group)[f"{protocol}/{name}"]
        digests, pixels = summarize(archives.loads(data, folder))
        assert digests == archives.read_digests(release, group)[name], f"protocol {protocol}"
        for field, expected in new_pixels.items():
            assert np.array_equal(pixels[field], expected), f"protocol {protocol}"


@pytest.mark.parametrize("group", GROUPS)
def test_every_case_was_recorded(group):
    assert {name for _, one, name in RECORDED if one == group} == GROUPS[group].cases.keys()

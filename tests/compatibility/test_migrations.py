"""An object from a release's pickle is a whole one of today's, and costs other programs nothing."""

import copy
import importlib
import pickle

import pytest

from gluon_records.migrations import names

from ..support import run_script
from . import RELEASES, outputs
from .case import missing
from .pickles import archives, files
from .pickles.cases import GROUPS

ALL_NAMES = {
    **names.GONE_MODULES,
    **names.MOVED_OUT,
    **names.MOVED_OUT_OF_GLUON,
    **names.MOVED_OUT_OF_TORCH,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return files.write(tmp_path_factory.mktemp("migrated"))


def api_of(group):
    if lacking := missing([GROUPS[group].module]):
        pytest.skip(f"could not import {lacking}")
    return importlib.import_module(GROUPS[group].module)


def opened(release, group, name, folder):
    return archives.loads(archives.read_pickles(release, group)[f"2/{name}"], folder)


@pytest.mark.parametrize("module", ALL_NAMES)
def test_every_old_name_leads_somewhere(module):
    places = " ".join(ALL_NAMES[module].values())
    for group in ("gluon", "torch"):
        if group in places:
            api_of(group)
    for name in ALL_NAMES[module]:
        assert pickle.loads(f"cgluon_records.{module}\n{name}\n.".encode()) is not None
    assert not hasattr(importlib.import_module(f"gluon_records.{module}"), "no_such_name")


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("group", ["numpy", "torch", "gluon"])
@pytest.mark.parametrize("name", ["loader, mid-run", "loader, masks", "masks, a custom step"])
def test_it_is_saved_again_without_the_migrations(release, group, name, folder):
    api, case = api_of(group), GROUPS[group].cases[name]
    data = pickle.dumps(copy.copy(opened(release, group, name, folder)))
    assert b"migrations" not in data
    digests, _ = outputs.summarize(case.read(pickle.loads(data), api, folder), case.inexact)
    assert digests == archives.read_digests(release, group)[name]


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("group", ["numpy", "torch", "gluon"])
@pytest.mark.parametrize("name", ["loader, new", "loader, sharded", "loader, batch_sampler"])
def test_a_loader_has_the_attributes_of_a_new_one(release, group, name, folder):
    new = GROUPS[group].cases[name].make(api_of(group), folder)
    old = opened(release, group, name, folder)
    assert [one for one in vars(new) if not hasattr(old, one)] == []
    assert old._settings.keys() == new._settings.keys()
    for one in ("batch_size", "shuffle", "seed", "shard", "num_workers", "timeout", "on_error"):
        assert getattr(old, one) == getattr(new, one), one


@pytest.mark.parametrize("group", ["numpy", "torch", "gluon"])
def test_a_plain_load_needs_no_import_before_it(group, folder, tmp_path):
    api_of(group)
    (tmp_path / "loader").write_bytes(archives.read_pickles("8dbf020", group)["2/loader, new"])
    source = """
        import os, pickle, sys

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, stored):
                return sys.argv[2].join(stored[1:]).replace("/", os.sep)

        with open(sys.argv[1], "rb") as file:
            loader = Unpickler(file).load()
        print(len(list(loader)), sorted({"mxnet", "torch"} & set(sys.modules)))
    """
    frameworks = {"numpy": [], "torch": ["torch"], "gluon": ["mxnet"]}[group]
    assert run_script(tmp_path, source, tmp_path / "loader", folder)[0] == f"3 {frameworks}\n"

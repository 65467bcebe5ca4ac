import gc
import multiprocessing
import os
import random

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from gluon_records import native
from gluon_records.base.frameworks import loaded_frameworks
from gluon_records.storage.local import LocalStorage

from . import marks
from .support import numbered_rec
from .windows import skips

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it goes online
os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
os.environ.update(HF_DATASETS_OFFLINE="1", HF_UPDATE_DOWNLOAD_COUNTS="0")
# Ray starts a cluster of its own, on the loopback address. See `offline_ray` too.
os.environ.update(RAY_ADDRESS="local", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
# Idle threads of these libraries would spin, on cores that other tests need.
os.environ.update(OMP_WAIT_POLICY="PASSIVE", OPENBLAS_THREAD_TIMEOUT="4")


def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=0, help="the seed of the global generators")
    parser.addoption(
        "--servers",
        choices=["pip", "conda"],
        default="pip",
        help="moto and aiohttp, or MinIO and nginx, which `make servers` installs",
    )


def seed_generators(seed):
    """A loader without a seed draws one from these, and so does a step outside a loader."""
    random.seed(seed)
    np.random.seed(seed)
    for framework in loaded_frameworks():
        framework.seed(seed)


@pytest.fixture(scope="module", autouse=True)
def seeded_module(pytestconfig):
    seed_generators(pytestconfig.option.seed)


@pytest.fixture(autouse=True)
def seeded_test(pytestconfig):
    """So that no outcome depends on chance, or on the tests that a worker has run before."""
    seed_generators(pytestconfig.option.seed)


def pytest_itemcollected(item):
    marks.mark(item)
    skips.mark(item)


def pytest_collection_modifyitems(items):
    """xdist's workers steal tests from the end, and each would train these fixtures again."""
    items.sort(key=lambda item: item.path.name != "test_trainers.py")


@pytest.fixture(scope="module", autouse=True)
def frozen_heap():
    """Hides the frameworks' many objects from each collection, and from each forked worker."""
    gc.collect()
    gc.freeze()


@pytest.fixture(params=["native", "opencv"])
def executor(request, monkeypatch):
    """Runs a test on both paths. A missing extension fails the test; it does not skip it."""
    if request.param == "opencv":
        monkeypatch.setattr(native, "core", None)
        monkeypatch.setenv("GLUON_RECORDS_NATIVE", "0")
    else:
        assert native.core, "the C extension was not built"
    return request.param


@pytest.fixture
def storage_log(monkeypatch):
    """The (kind, offset, size) of each range that Python asks of a local file."""
    log = []
    for kind in ("read", "read_ranges", "prefetch"):

        def logged(storage, files, offsets, sizes, kind=kind, real=getattr(LocalStorage, kind)):  # noqa: B008
            log.extend((kind, *one) for one in np.broadcast(offsets, sizes))
            return real(storage, files, offsets, sizes)

        monkeypatch.setattr(LocalStorage, kind, logged)
    return log


@pytest.fixture(params=["fork", "spawn", "forkserver"])
def start_method(request):
    before = multiprocessing.get_start_method(allow_none=True)
    multiprocessing.set_start_method(request.param, force=True)
    yield request.param
    multiprocessing.set_start_method(before, force=True)


@pytest.fixture
def forking():
    before = multiprocessing.get_start_method(allow_none=True)
    multiprocessing.set_start_method("fork", force=True)
    yield
    multiprocessing.set_start_method(before, force=True)


@pytest.fixture(scope="session")
def mx():
    pytest.importorskip("gluon_records.gluon", reason="needs MXNet", exc_type=ImportError)
    import mxnet

    return mxnet


@pytest.fixture
def offline_ray(tmp_path_factory, monkeypatch):
    """Without this file Ray asks the clouds' metadata services, even with its statistics off."""
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    monkeypatch.setenv("HOME", str(home))
    return pytest.importorskip("ray")


@pytest.fixture(scope="session")
def rec(tmp_path_factory):
    """100 numbered JPEGs of 32 x 32. Tests only read it."""
    return numbered_rec(tmp_path_factory.mktemp("numbered") / "numbered.rec", 100)

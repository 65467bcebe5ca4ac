"""Each way of installing, in a new environment and away from the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from .support import ROOT

pytestmark = pytest.mark.install

MAIN_JOB = """
import multiprocessing
import numpy as np
from gluon_records import DataLoader, ImageRecordDataset, native, recordio, transforms as T

if __name__ == "__main__":
    multiprocessing.set_start_method("spawn")
    with recordio.MXIndexedRecordIO("a.idx", "a.rec", "w") as writer:
        for key in range(20):
            image = np.full((40, 50, 3), key, np.uint8)
            writer.write_idx(key, recordio.pack_img((0, key, key, 0), image))
    steps = T.Compose([T.RandomResizedCrop(32), T.RandomFlipLeftRight(), T.ToTensor()])
    dataset = ImageRecordDataset("a.rec").transform_first(steps)
    for threads in (True, False):
        (data, label), = DataLoader(dataset, 20, shuffle=True, thread_pool=threads)
        assert np.allclose(data.mean(axis=(1, 2, 3)) * 255, label, atol=0.01)
    print(bool(native.core), "site-packages" in native.__file__)
"""


def run(*command, cwd=None, status=0, **settings):
    ours = ("PYTHONPATH", "GLUON_RECORDS_NATIVE")
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=environment | settings, capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """A git repository of the working tree, an sdist of it, and a wheel built from the sdist."""
    clone = tmp_path_factory.mktemp("source") / "clone"
    built = shutil.ignore_patterns(".*", "*.so", "*.egg-info", "build", "dist", "__pycache__")
    shutil.copytree(ROOT, clone, ignore=built)
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.com"
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        run(*git, *arguments, cwd=clone)
    run(sys.executable, "-m", "build", cwd=clone)
    (wheel,), (sdist,) = clone.glob("dist/*.whl"), clone.glob("dist/*.tar.gz")
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{clone.as_uri()}"}


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin"


def install_and_run(scripts, source, folder, **settings):
    run(scripts / "pip", "uninstall", "--yes", "gluon_records")
    run(scripts / "pip", "install", "--no-cache-dir", source, cwd=folder, **settings)
    (folder / "job.py").write_text(MAIN_JOB)
    return run(scripts / "python", "job.py", cwd=folder)


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_an_installation_runs_the_main_job_natively(sources, scripts, tmp_path, kind):
    done = install_and_run(scripts, sources[kind], tmp_path)
    assert (done.stdout, done.stderr) == ("True True\n", "")
    assert "all 20" in run(scripts / "gluon-records", "verify", tmp_path / "a.rec").stdout
    missing = run(scripts / "python", "-c", "import gluon_records.gluon", cwd=tmp_path, status=1)
    assert "its mxnet extra" in missing.stderr


@pytest.mark.parametrize("missing", ["compiler", "headers"])
def test_without_the_extension_all_runs_after_one_warning(sources, scripts, tmp_path, missing):
    broken = {
        "compiler": {"CC": "no-such-compiler"},
        "headers": {"GLUON_RECORDS_PREFIX": str(tmp_path)},
    }[missing]
    done = install_and_run(scripts, sources["sdist"], tmp_path, **broken)
    assert done.stdout == "False True\n" and done.stderr.count("libjpeg-dev") == 1
    insisting = {**broken, "GLUON_RECORDS_NATIVE": "1"}
    command = scripts / "pip", "wheel", "--no-deps", "--no-cache-dir", sources["sdist"]
    refusal = run(*command, cwd=tmp_path, status=1, **insisting)
    assert (
        "conda install -c conda-forge c-compiler libjpeg-turbo" in refusal.stdout + refusal.stderr
    )


@pytest.mark.heavy
def test_in_conda_with_the_ijg_library_the_systems_libjpeg_turbo_is_found(sources, tmp_path):
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))))
    prefix, packages = tmp_path / "conda", ("python=3.11", "pip", "jpeg=9")
    run(conda, "create", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", *packages)
    assert "TURBO" not in (prefix / "include/jconfig.h").read_text()
    done = install_and_run(prefix / "bin", sources["sdist"], tmp_path, CONDA_PREFIX=str(prefix))
    assert (done.stdout, done.stderr) == ("True True\n", "")


@pytest.mark.parametrize(
    ("present", "extra", "absent"),
    [
        (["opencv-python 4.11.0"], "", ["opencv"]),
        (["opencv_contrib_python 4.11.0", "mxnet_cu112 1.9.1"], "[mxnet]", ["opencv", "mxnet"]),
        (["mxnet-cu117 1.9.1", "numpy 1.26.4"], "", ["mxnet", "numpy"]),
    ],
)
def test_a_source_install_keeps_the_users_opencv_and_mxnet(
    sources, tmp_path, present, extra, absent
):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path)
    (site,) = tmp_path.glob("lib/*/site-packages")
    for name, version in map(str.split, present):  # pip reads no more of them than this
        folder = site / f"{name.replace('-', '_')}-{version}.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}")
    pip = sys.executable, "-m", "pip", "--python", tmp_path / "bin/python"
    done = run(*pip, "install", "--dry-run", f"{sources['sdist']}{extra}", cwd=tmp_path)
    added = done.stdout.partition("Would install")[2]
    assert "tqdm" in added and [name for name in absent if name in added] == []


@pytest.mark.parametrize("source", ["", "raise ImportError('libGL.so.1: no such file')"])
def test_a_broken_opencv_is_explained(tmp_path, source):
    (tmp_path / "cv2.py").write_text(source)
    command = sys.executable, "-c", "import gluon_records"
    done = run(*command, cwd=tmp_path, status=1, PYTHONPATH=str(ROOT))
    assert "pip uninstall opencv-python " in done.stderr.splitlines()[-1]

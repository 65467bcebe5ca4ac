"""tools/gpu_report.py, as far as it runs without a GPU."""

import importlib
import os
import re
import shutil
import subprocess
import sys
import textwrap
from importlib.util import find_spec

import psutil
import pytest

from .support import ROOT, eventually, numbered_image

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the report is for Linux")


@pytest.fixture
def parts(monkeypatch):
    """Imports a module of the report's parts."""
    monkeypatch.syspath_prepend(ROOT / "tools")
    return lambda name: importlib.import_module(f"gpu_report_parts.{name}")


def report(folder, *arguments, status=0, python=(sys.executable,), **variables):
    """Returns its text, and each part's outcome and reason."""
    (folder / "a.jpg").write_bytes(numbered_image(0, 64))
    command = [*python, ROOT / "tools" / "gpu_report.py", folder, "--out", folder / "report.md"]
    command += ["--records", "4", "--batch-size", "2", "--seconds", "0.01", *arguments]
    variables = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1", **variables}
    done = subprocess.run(command, capture_output=True, text=True, env=variables)
    assert done.returncode == status, done.stdout + done.stderr
    text = (folder / "report.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (.+) \| (done|failed|left out) \| \d+ \| (.*) \|$", text, re.MULTILINE)
    return text, {name: (verdict, reason) for name, verdict, reason in rows}


def test_without_a_gpu_it_times_the_cores_and_says_what_it_left_out(tmp_path):
    text, outcomes = report(tmp_path, "--only", "tests", "pixels", "feeding", "cores")
    why = "PyTorch finds no GPU" if find_spec("torch") else "No module named 'torch'"
    for name in ("The CUDA tests", "The device's pixels", "Feeding with pinning"):
        assert outcomes[name] == ("left out", why)
    assert re.search(r"^\| 1 \| [\d,]+ \| 100% \|", text, re.MULTILINE)
    assert re.search(r"Processor: \S.*\n.* kernels", text) and "## Feeding" not in text


def test_without_libjpegs_headers_it_goes_on(tmp_path):
    missing = {"GLUON_RECORDS_PREFIX": str(tmp_path), "GLUON_RECORDS_NATIVE": "0"}
    text, outcomes = report(tmp_path, "--only", "build", "cores", status=1, **missing)
    assert outcomes["The build"][0] == "failed" and "apt install" in text
    assert outcomes["The cores"][0] == "done" and "on OpenCV alone" in text


def test_a_python_without_our_dependencies_is_told_them_all(tmp_path):
    bare = tmp_path / "bare"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", bare], check=True)
    python = [bare / "bin" / "python"]
    _, outcomes = report(tmp_path, "--only", "cores", status=1, python=python, PYTHONPATH="")
    assert "needs numpy, opencv-python-headless, portalocker" in outcomes["The packages"][1]
    assert outcomes["The cores"][0] == "left out"


def test_a_rehearsal_runs_the_devices_parts_on_the_cpu(tmp_path):
    pytest.importorskip("torchvision")
    text, outcomes = report(tmp_path, "--device", "cpu", "--only", "pixels")
    assert set(outcomes.values()) == {("done", "")} and "rehearsal" in text
    assert "| 4:2:0, whole | 0.00 | 0 | 0 | By torch" in text


@pytest.fixture
def settings(parts, tmp_path):
    """For parts that run in this process, with their images packed."""
    settings = parts("part").Settings(str(tmp_path), None, "cpu", 2, 4, 0.01)
    list(parts("data").pack(settings))
    return settings


@pytest.mark.filterwarnings("ignore:pin_memory has no effect")
@pytest.mark.parametrize("way", ["model_alone", "from_cpu", "pinned", "decoded_on_device"])
def test_each_way_of_feeding_trains_the_model(parts, settings, monkeypatch, way):
    nn = pytest.importorskip("torch").nn
    if way == "decoded_on_device":
        pytest.importorskip("torchvision")
    model = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 1000))
    before = model[-1].weight.detach().clone()
    monkeypatch.setattr(parts("feeding"), "resnet50", lambda: model)
    (row,) = getattr(parts("feeding"), way)(settings)
    assert float(row.split("|")[4].replace(",", "")) > 0 and not model[-1].weight.equal(before)


def test_wrong_pixels_fail_their_part(parts, settings, monkeypatch):
    pytest.importorskip("torchvision")
    from gluon_records.torch import device

    real = device.decode_jpegs
    monkeypatch.setattr(device, "decode_jpegs", lambda *given: [x.flip(0) for x in real(*given)])
    with pytest.raises(parts("part").Failed, match=r"4:4:0, whole; Progressive"):  # and not grey
        list(parts("pixels").compare(settings))


def test_the_model_is_a_resnet_50(parts):
    torch = pytest.importorskip("torch")
    model = parts("resnet").resnet50()
    assert sum(one.numel() for one in model.parameters()) == 25_557_032
    assert model[:-3](torch.zeros(1, 3, 64, 64)).shape == (1, 2048, 2, 2)


FAULTY = """
    import os, subprocess, sys, time

    def crash(settings):
        yield "before the crash"
        os.abort()

    def hang(settings):
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(200)"])
        yield f"child {child.pid}"
        time.sleep(200)

    def work(settings):
        yield "after them"
"""
FAULTY_REPORT = """
    import sys
    from pathlib import Path
    from gpu_report_parts.part import Part, Section, Settings
    from gpu_report_parts.runner import write_report

    crash = Part("crash", "faulty.crash", 60)
    needy = Part("needy", "faulty.work", 60, (crash,))
    parts = [crash, Part("hang", "faulty.hang", 2), needy, Part("work", "faulty.work", 60)]
    settings = Settings(".", None, "cpu", 1, 1, 1)
    sys.exit(write_report([Section("All", parts)], settings, Path("report.md")))
"""


def test_a_crash_or_a_hang_costs_only_its_own_part(tmp_path):
    package = tmp_path / "tools" / "gpu_report_parts"
    shutil.copytree(ROOT / "tools" / "gpu_report_parts", package)
    (package / "faulty.py").write_text(textwrap.dedent(FAULTY))
    script = [sys.executable, "-c", textwrap.dedent(FAULTY_REPORT)]
    assert subprocess.run(script, cwd=package.parent, capture_output=True).returncode == 1
    text = (package.parent / "report.md").read_text(encoding="utf-8")
    assert "ended with status -6" in text and "stopped after 4 seconds" in text
    assert "It needs the part 'crash', which failed" in text and " in hang\n" in text
    child = int(re.search(r"before the crash\nchild (\d+)\nafter them\n", text)[1])
    assert eventually(lambda: not is_running(child))


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_the_time_limits_add_up_to_less_than_ten_minutes(parts):
    settings = parts("part").Settings("", None, "cuda", 1, 1, 1)
    sections = parts("contents").sections(settings, parts("contents").OPTIONAL)
    limits = [part.seconds for section in sections for part in section.parts]
    assert sum(limits) + 2 * parts("runner").GRACE * len(limits) < 590


def test_physical_cores_are_used_before_their_second_threads(parts, tmp_path):
    for processor in range(6):
        folder = tmp_path / f"cpu{processor}" / "topology"
        folder.mkdir(parents=True)
        (folder / "thread_siblings_list").write_text(f"{processor & ~1}-{processor | 1}\n")
    assert parts("cores").physical_first({0, 1, 3, 4, 5}, tmp_path) == [0, 3, 4, 1, 5]
    assert parts("cores").counts_up_to(12) == [1, 2, 4, 8, 12]

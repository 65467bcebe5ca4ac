"""The manual's examples run, and its links lead somewhere."""

import re
import shlex

import pytest

from .convert.conftest import put
from .support import ROOT, encode, exr, floats, picture, run_script

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLES = re.compile(r"```(python|sh)\n(.*?)```", re.DOTALL)


def examples_of(page):
    """Python blocks and gluon-records lines, in order, as one program."""
    parts = []
    for language, block in EXAMPLES.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            parts.append(block)
        for line in block.splitlines() if language == "sh" else ():
            if line.startswith("gluon-records "):
                parts.append(f"assert main({shlex.split(line, comments=True)[1:]}) == 0")
    return "\n".join(parts)


@pytest.mark.parametrize("page", [p for p in PAGES if examples_of(p)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, request):
    program = examples_of(page)
    if "gluon_records.gluon" in program:
        request.getfixturevalue("mx")
    if "gluon_records.torch" in program:
        pytest.importorskip("torch")
    for library in ("timm", "lightning", "accelerate"):
        if f"import {library}" in program:
            pytest.importorskip(library)
    if 'decode="device"' in program:
        pytest.importorskip("torchvision.io")
    for number in range(20):
        put(
            tmp_path / "masks" / f"{number}.png",
            encode(picture(60, 40, number)[..., 0] // 64, ".png"),
        )
        for folder in ("photos", "held_out"):
            put(
                tmp_path / folder / ["cat", "dog"][number % 2] / f"{number}.jpg",
                encode(picture(60, 40, number)),
            )
    for seed, folder in enumerate(["noisy", "clean"]):
        planes = floats(200, 150, seed).transpose(2, 0, 1)
        put(tmp_path / folder / "scene.exr", exr(dict(zip("RGB", planes))))
    (tmp_path / "objects.lst").write_text(
        "0\t2\t5\t1\t.1\t.2\t.6\t.9\tdog/1.jpg\n1\t2\t5\tcat/0.jpg\n"
    )
    (tmp_path / "labels.csv").write_text("ID,cat,dog\ncat/0,1,0\ndog/1,0,1\n")
    setup = "from gluon_records.cli import main\n"
    if "'photos', 'train.rec'" not in program:
        setup += "main(['pack', 'photos', 'train.rec'])\n"
    out, _ = run_script(tmp_path, f"{setup}{program}\nprint('the end')", cwd=tmp_path)
    assert out.endswith("the end\n")


def test_links_lead_somewhere():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\(([^):#]+)[)#]", page.read_text("utf-8"))
    ]
    assert links and not [link for page, link in links if not (page.parent / link).exists()]

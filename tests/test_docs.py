"""The manual's examples run, and its links lead somewhere.

A page's `python` blocks and the gluon-records commands of its `sh` blocks are one program. A `csv`
block is written to the file that the text before it names. `text` blocks are not run.
"""

import re
import shlex
import shutil
from typing import NamedTuple

import pytest

from gluon_records import cli

from .docs_data import write_clip, write_data, write_parquet
from .support import ROOT, run_script

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
LANGUAGES = {"python", "sh", "csv", "text", "json"}
NEEDS_A_SERVER = "docs/guides/buckets.md"  # tests/storage runs its `py` block
# The Makefile picks the examples for torchvision's environment by that word in their ids.
LIBRARIES = {
    "mxnet": r"gluon_records\.gluon|import mxnet|(import|from) gluoncv",
    "gluoncv": r"(import|from) gluoncv",
    "torch": r"gluon_records\.torch|import torch",
    "torchvision": r'(import|from) (torchvision|timm)|decode="device"',
    "pycocotools": r"(import|from) pycocotools",
    "timm": r"import timm",
    "lightning": r"import lightning",
    "accelerate": r"import accelerate",
    "transformers": r"(import|from) transformers",
    "pyarrow": r"(import|from) pyarrow|'pack', .*\.parquet'",
    "webdataset": r"(import|from) webdataset",
    "datasets": r"(?m)^(import|from) datasets",
}
FIXTURES = {"mxnet": "mx"}  # which import the library, and prepare it


class Example(NamedTuple):
    page: str
    program: str


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def libraries_of(code):
    return [name for name, pattern in LIBRARIES.items() if re.search(pattern, code)]


def commands_of(block):
    lines = block.replace("\\\n", "").splitlines()
    return [
        shlex.split(one, comments=True)[1:] for one in lines if one.startswith("gluon-records ")
    ]


def code_of(text):
    for fence in FENCE.finditer(text):
        language, block = fence.groups()
        if language == "python":
            yield block
        elif language == "sh":
            yield from (f"assert main({arguments}) == 0" for arguments in commands_of(block))
        elif language == "csv":
            name = re.findall(r"`(\w+\.csv)`", text[: fence.start()])[-1]
            yield f"Path({name!r}).write_text({block!r})"


def programs_of(text):
    """No environment has both frameworks, so a page that shows both is two programs."""
    parts = list(code_of(text))
    if {"mxnet", "torch"} <= set(libraries_of("\n".join(parts))):
        return [
            "\n".join(part for part in parts if other not in libraries_of(part))
            for other in ("mxnet", "torch")
        ]
    return ["\n".join(parts)] if parts else []


TEXTS = {name_of(page): page.read_text("utf-8") for page in PAGES}
EXAMPLES = [Example(page, one) for page, text in TEXTS.items() for one in programs_of(text)]
each_page = pytest.mark.parametrize("page", TEXTS)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    write_data(folder := tmp_path_factory.mktemp("manual"))
    return folder


@pytest.mark.parametrize(
    "example", EXAMPLES, ids=lambda one: "-".join([one.page, *libraries_of(one.program)])
)
def test_the_examples_run(example, data, tmp_path, request):
    for library in libraries_of(example.program):
        if library in FIXTURES:
            request.getfixturevalue(FIXTURES[library])
        else:
            pytest.importorskip(library)
    shutil.copytree(data, tmp_path, dirs_exist_ok=True)
    if "'hub/data/" in example.program:
        pytest.importorskip("datasets")
        write_parquet(tmp_path)
    if 'from_pretrained("clip")' in example.program:
        write_clip(tmp_path)
    setup = "from pathlib import Path\nfrom gluon_records.cli import main\n"
    if "'photos', 'train.rec'" not in example.program:
        setup += "assert main(['pack', 'photos', 'train.rec']) == 0\n"
    out, _ = run_script(tmp_path, f"{setup}{example.program}\nprint('the end')", cwd=tmp_path)
    assert out.endswith("the end\n")


@each_page
def test_no_example_is_passed_over(page):
    text, programs = TEXTS[page], [one.program for one in EXAMPLES if one.page == page]
    assert not re.search("```|~~~", FENCE.sub("", text)), "a fence is indented or malformed"
    for language, block in FENCE.findall(text):
        if (page, language) == (NEEDS_A_SERVER, "py"):
            continue
        assert language in LANGUAGES
        if language == "python":
            assert any(block in program for program in programs)
        else:
            assert not re.search(r"^(import \w|from \S+ import )", block, re.MULTILINE)
        for arguments in commands_of(block):  # those that cannot be run are at least parsed
            cli._parser().parse_args(arguments)


def test_the_readme_and_every_guide_have_an_example():
    guides = {page for page in TEXTS if page.startswith("docs/guides/")}
    assert guides - {one.page for one in EXAMPLES} == {NEEDS_A_SERVER}
    shown = [libraries_of(one.program) for one in EXAMPLES if one.page == "README.md"]
    assert shown == [["torch"], ["mxnet"]]


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """The file and the anchor of each link that is no URL."""
    source = ROOT / page
    for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", FENCE.sub("", TEXTS[page])):
        yield (source.parent / path).resolve() if path else source, anchor


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in links_of(page):
        assert target.exists()
        assert not anchor or anchor in anchors_of(target), target


def test_the_readme_links_to_every_page():
    linked = {target for target, _ in links_of("README.md")}
    assert [name_of(page) for page in PAGES if page.resolve() not in linked] == ["README.md"]


def test_the_pages_that_the_code_names_exist():
    sources = [
        path
        for folder in ("gluon_records", "tests", "tools")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".py", ".c", ".h", ".mk", ".sh")
    ]
    named = {
        page
        for path in sources
        for page in re.findall(r"docs/[\w/-]+\.md", path.read_text("utf-8"))
    }
    assert named and named <= TEXTS.keys()

import ast
import re
from graphlib import CycleError, TopologicalSorter

import pytest

from gluon_records import transforms

from .support import ROOT, run_script

PACKAGE = ROOT / "gluon_records"
LAYERS = [
    "errors",
    "native",
    "base",
    "storage",
    "records",
    "tars",
    "images",
    "transforms",
    "fields",
    "sources",
    "engine",
    "datasets",
    "loading",
    "samplers",
    "recordio",
    "convert",
    "inspect",
    "gluon",
    "torch",
    "migrations",
    "cli",
    "__main__",
]


def imports_of(path):
    """Each as a list of names from the top."""
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            module = node.module.split(".") if node.module else []
            yield from ([*base, *module, alias.name] for alias in node.names)


def test_imports_go_one_way_and_only_adapters_import_a_framework():
    paths = [path for path in PACKAGE.rglob("*.py") if path != PACKAGE / "__init__.py"]
    assert len(paths) > len(LAYERS)
    for path in paths:
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for names in imports_of(path):
            if names[0] == "gluon_records" and names[1] != "__version__":
                assert LAYERS.index(names[1]) <= LAYERS.index(layer), (path, names)
            assert names[0] not in ("mxnet", "torch") or layer in ("gluon", "torch"), path
            assert names[0] != "cv2" or layer != "records", path


def python_graph(package):
    """From each module to those that it imports, inside functions too."""
    modules = {
        tuple(
            part for part in path.relative_to(ROOT).with_suffix("").parts if part != "__init__"
        ): path
        for path in package.rglob("*.py")
    }
    graph = {}
    for module, path in modules.items():
        found = (
            tuple(names if tuple(names) in modules else names[:-1]) for names in imports_of(path)
        )
        graph[module] = {one for one in found if one in modules} - {module}
    return graph


def c_graph(folder):
    """A .c file and its header are one module."""
    graph = {}
    for path in folder.rglob("*.[ch]"):
        names = re.findall(r'^#include "(.+)\.h"', path.read_text(), re.MULTILINE)
        module = path.with_suffix("").resolve()
        graph.setdefault(module, set()).update(
            {(path.parent / n).resolve() for n in names} - {module}
        )
    return graph


@pytest.mark.parametrize("graph", [python_graph(PACKAGE), c_graph(PACKAGE)], ids=["Python", "C"])
def test_there_is_no_import_circle(graph):
    assert len(list(TopologicalSorter(graph).static_order())) > 15
    user = next(module for module, used in graph.items() if used)
    with pytest.raises(CycleError):
        TopologicalSorter({**graph, min(graph[user]): {user}}).prepare()


def test_nothing_asks_what_class_a_step_is():
    concrete = {*transforms.__all__, "Resampling", "Rotation", "Pointwise"} - {"Mixup"}
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") in (
                "isinstance",
                "issubclass",
            ):
                assert not concrete & set(re.findall(r"\w+", ast.unparse(node.args[1]))), path


def test_the_numpy_loader_imports_no_framework(tmp_path, rec):
    source = """
        import sys
        from gluon_records import *
        list(DataLoader(ImageRecordDataset(sys.argv[1]).transform(transforms.ToTensor()), 8))
        print({"mxnet", "torch"} & set(sys.modules))
    """
    assert run_script(tmp_path, source, rec) == ("set()\n", "")

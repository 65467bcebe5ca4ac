"""The guide's tasks on a local Ray cluster, which stays on this machine."""

import re
import tempfile
import textwrap

import pytest

from gluon_records import ImageRecordDataset

from ...support import ROOT, numbered_image, numbers_in, run_script
from ..conftest import put

pytestmark = pytest.mark.heavy

START = """
import os, sys
from pathlib import Path
from unittest import mock

import ray
from gluon_records import RecordWriter

# Even without a dashboard or statistics, that server asks for a cloud's metadata.
with mock.patch.object(ray._private.node.Node, "start_api_server"):
    ray.init(
        address="local",
        num_cpus=2,
        num_gpus=0,
        resources={"TPU": 0},  # whose detection asks too
        include_dashboard=False,
        object_store_memory=80 << 20,
        _temp_dir=sys.argv[1],
    )
assert ray.util.get_node_ip_address() in ("127.0.0.1", "::1")
"""
# The process of one task dies twice: in the middle of its shard, and then after finishing it.
DYING = """
def dying(path, files, classes, write_shard=write_shard):
    attempts = path.parent.parent / f"{path.name}.attempts"
    with open(attempts, "a") as file:
        file.write("x")
    attempt = attempts.stat().st_size if "-00001" in path.name else 0

    def some_files():
        yield from files[:2]
        os._exit(1)

    write_shard(path, some_files() if attempt == 1 else files, classes)
    if attempt == 2:
        os._exit(1)
    return path

write_shard = dying
"""
WITHOUT_CLASSES = """
jobs = [(folder / f"own-{n:05}.rec", files[8 * n : 8 * n + 8], None) for n in range(3)]
"""


def test_tasks_that_die_and_are_retried_write_one_dataset(tmp_path, offline_ray):
    names = ["ant", "bee", "cat", "dog"]
    for number in range(24):
        put(tmp_path / "photos" / names[number // 6] / f"{number:02}.jpg", numbered_image(number))
    guide = (ROOT / "docs/guides/writing.md").read_text("utf-8").partition("with Ray")[2]
    jobs, on_ray = re.findall(r"```\w+\n(.*?)```", guide, re.DOTALL)[:2]
    work = "\n".join([jobs, DYING, on_ray, WITHOUT_CLASSES, on_ray])
    script = f"{START}\ntry:\n{textwrap.indent(work, '    ')}\nfinally:\n    ray.shutdown()\n"
    with tempfile.TemporaryDirectory() as short:  # a socket's path has a limit
        run_script(tmp_path, script, short, cwd=tmp_path)

    assert [path.read_text() for path in tmp_path.glob("*-00001*.attempts")] == ["xxx"] * 2
    assert not list((tmp_path / "shards").glob(".*"))
    for stem in ("train", "own"):
        dataset = ImageRecordDataset(sorted((tmp_path / "shards").glob(f"{stem}-*.rec")))
        numbers = [int(numbers_in(image[None])[0]) for image, _ in dataset]
        assert sorted(numbers) == list(range(24)) and dataset.classes == names
        assert dataset.labels.tolist() == [number // 6 for number in numbers]
        assert list(dataset.column("caption")) == [f"a {names[number // 6]}" for number in numbers]

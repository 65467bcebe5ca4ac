"""A kill, a full disk or a reader at every step that a writer takes."""

import errno
import itertools
import os
import shutil
import signal
import sys

import pytest

from gluon_records import ImageRecordDataset, RecordWriter
from gluon_records.errors import InputError

from ...support import in_fork, numbered_rec
from .support import before_each_change, contents, files_in, seen, write


class Scene:
    """A folder that can be put back, a change to its dataset, and what both look like."""

    def __init__(self, root, kind):
        self.kind, self._root, self._numbers = kind, root, itertools.count()
        self.folder = root / "first"
        self.folder.mkdir()
        if kind == "append":
            write(self.path, range(2))
        elif kind != "new":
            numbered_rec(self.path, 2)
        if kind == "no index":
            self.path.with_suffix(".idx").unlink()
        self.keep()
        self.before, self.files_before = seen(self.path), files_in(self.folder)
        self.steps = []
        with before_each_change(self.steps.append):
            self.change()
        self.after, self.files_after = seen(self.path), self.visible_files()
        assert len(self.after["records"]) == 3 + len(self.before["records"] if self.before else ())
        assert {"write", "fsync", "replace"} <= set(self.steps)
        self.reset()

    @property
    def path(self):
        return self.folder / "a.rec"

    def _copy_of(self, folder):
        return shutil.copytree(folder, self._root / str(next(self._numbers)))

    def keep(self):
        self._kept = self._copy_of(self.folder)

    def reset(self):
        """In a new folder, since Windows may keep the old one while a file in it is open."""
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder = self._copy_of(self._kept)

    def change(self):
        if self.kind in ("new", "append"):
            write(self.path, range(2, 5), append=self.kind == "append")
        else:
            write(self.path, range(2, 5), named=False, append=True, classes=list("abcde"))

    def visible_files(self):
        return {name: data for name, data in files_in(self.folder).items() if name[0] != "."}

    def clean(self):
        RecordWriter(self.path, append=True).close()


@pytest.fixture(params=["new", "append", "mxnet", "no index"])
def scene(request, tmp_path):
    return Scene(tmp_path, request.param)


def at_step(step, act):
    counter = itertools.count()
    return before_each_change(lambda name: next(counter) == step and act())


def is_killed_at(step, work):
    def run():
        with at_step(step, lambda: os.kill(os.getpid(), signal.SIGKILL)):
            work()
        os._exit(0)

    if (pid := os.fork()) == 0:
        try:
            run()
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status != 0


def test_a_kill_at_every_step_leaves_the_old_dataset_or_the_whole_new_one(scene):
    is_new = []
    for step in itertools.count():
        scene.reset()
        if not is_killed_at(step, scene.change):
            break
        found = seen(scene.path)
        assert found in (scene.before, scene.after), step
        is_new.append(found == scene.after)
        if is_new[-1]:
            scene.clean()
        else:
            scene.change()
        assert scene.visible_files() == scene.files_after, step
    assert is_new == sorted(is_new) and is_new.count(False) > 20 and any(is_new)


def stop_just_before_the_commit(scene):
    """All the files beside the .rec have been replaced."""
    scene.reset()
    writes = [step for step, name in enumerate(scene.steps) if name == "write"]
    assert is_killed_at(writes[-2], scene.change)  # the last is that of the history
    assert seen(scene.path) == scene.before
    assert files_in(scene.folder)["a.idx"] == scene.files_after["a.idx"]


@pytest.mark.parametrize("kind", ["append", "no index"])
def test_a_kill_at_every_step_of_the_recovery_loses_nothing(tmp_path, kind):
    scene = Scene(tmp_path, kind)
    stop_just_before_the_commit(scene)
    scene.keep()
    for step in itertools.count():
        scene.reset()
        if not is_killed_at(step, scene.clean):
            break
        assert seen(scene.path) == scene.before, step
        scene.clean()
        assert files_in(scene.folder) == scene.files_before, step
    assert step > 20


def test_a_kill_within_a_write_leaves_the_old_dataset(tmp_path):
    scene = Scene(tmp_path, "append")
    stop_just_before_the_commit(scene)
    old_size = len(scene.files_before["a.rec"])
    for more in (5000, 33, 8, 5, 4, 3, 1):
        os.truncate(scene.path, old_size + more)
        assert seen(scene.path) == scene.before


def test_a_kill_is_hidden_from_the_commands(tmp_path, cli):
    scene = Scene(tmp_path, "append")
    info = cli("info", scene.path).out.replace(str(scene.folder), "")
    stop_just_before_the_commit(scene)
    lines = cli("info", scene.path).out.replace(str(scene.folder), "").splitlines()
    assert [line for line in lines if "unfinished append" not in line] == info.splitlines()
    cli("verify", scene.path)
    cli("extract", scene.path, "out")
    assert len((tmp_path / "out" / "list.jsonl").read_bytes().splitlines()) == 2
    cli("checksum", scene.path)
    assert "2 records, 0 lost" in cli("reindex", scene.path).out
    assert seen(scene.path) == scene.before
    scene.change()
    assert seen(scene.path) == scene.after


def test_a_kill_is_hidden_from_gluons_iterator(tmp_path, mx):
    from gluon_records.gluon import ImageRecordIter

    scene = Scene(tmp_path, "mxnet")
    stop_just_before_the_commit(scene)
    batches = ImageRecordIter(path_imgrec=str(scene.path), data_shape=(3, 32, 32), batch_size=1)
    assert [batch.label[0].asscalar() for batch in batches] == [0, 1]


def fill_the_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def interrupt():
    raise KeyboardInterrupt


def fails(scene, step, fault):
    try:
        with at_step(step, fault):
            scene.change()
    except (OSError, InputError) as error:
        assert any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EFBIG))
        return True
    return False


def test_a_full_disk_at_every_step_leaves_every_file_as_it_was(scene):
    failures = 0
    for step in range(len(scene.steps)):
        scene.reset()
        if fails(scene, step, fill_the_disk):
            failures += 1
            assert scene.visible_files() == scene.files_before, step
            scene.change()
        assert seen(scene.path) == scene.after, step
    assert failures > 20


def test_a_disk_that_stays_full_leaves_the_old_dataset(scene):
    import resource

    def fill_for_good():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        fill_the_disk()

    for step in (step for step, name in enumerate(scene.steps) if name == "write"):
        scene.reset()
        if in_fork(lambda step=step: fails(scene, step, fill_for_good)):
            assert seen(scene.path) == scene.before, step
            scene.change()
        assert seen(scene.path) == scene.after, step


def test_ctrl_c_at_every_step_leaves_the_old_dataset_or_the_new_one(tmp_path):
    scene = Scene(tmp_path, "append")
    for step in range(len(scene.steps)):
        scene.reset()
        with pytest.raises(KeyboardInterrupt), at_step(step, interrupt):
            scene.change()
        assert seen(scene.path) in (scene.before, scene.after), step
        scene.clean()


def test_a_reader_may_open_at_every_step_and_go_on_after_the_commit(scene):
    opened = []

    def read(name):
        found = seen(scene.path)
        assert found in (scene.before, scene.after), name
        if found:
            opened.append((ImageRecordDataset(scene.path), found))
            assert contents(opened[0][0]).items() <= opened[0][1].items()

    with before_each_change(read):
        scene.change()
    assert len(opened) > 1
    for dataset, found in opened:
        assert contents(dataset).items() <= found.items()


def test_a_whole_append_may_fall_between_any_two_steps_of_an_opening(tmp_path):
    scene = Scene(tmp_path, "append")
    for step in itertools.count():
        scene.reset()
        counter, done = itertools.count(), []

        def watch(frame, event, function, step=step, counter=counter, done=done):
            is_look = event == "c_call" and function.__name__ in ("stat", "open")
            if is_look and next(counter) == step:
                done.append(scene.change())

        sys.setprofile(watch)
        try:
            dataset = ImageRecordDataset(scene.path)
        finally:
            sys.setprofile(None)
        if not done:
            break
        found = contents(dataset).items()
        assert found <= scene.before.items() or found <= scene.after.items(), step
        assert dataset.classes[:2] == ["cat", "dog"]
    assert step >= 10

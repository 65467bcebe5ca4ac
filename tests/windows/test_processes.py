"""Processes that die, without the help of signals. These tests run on every system."""

import faulthandler
import os

import psutil
import pytest

from gluon_records import DataLoader, ImageRecordDataset

from ..convert.conftest import put
from ..support import eventually, numbered_image, start_script


def crash(image):
    faulthandler.disable()
    faulthandler._read_null()


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("start_method", ["spawn"], indirect=True)
def test_a_crash_in_a_worker_is_reported_as_one(rec, start_method):
    loader = DataLoader(ImageRecordDataset(rec).transform_first(crash), 10, num_workers=1)
    with pytest.raises(RuntimeError, match=r"(0xC0000005|SIGSEGV)[\s\S]*native code.*crashed"):
        list(loader)


def test_a_spawned_worker_ends_with_its_killed_parent(tmp_path, rec):
    source = """
        import multiprocessing, os, sys, time
        from gluon_records import DataLoader, ImageRecordDataset
        def stuck(image):
            print(os.getpid(), flush=True)
            time.sleep(600)
        if __name__ == "__main__":
            multiprocessing.set_start_method("spawn")
            dataset = ImageRecordDataset(sys.argv[1]).transform_first(stuck)
            list(DataLoader(dataset, 1, num_workers=1))
    """
    with start_script(tmp_path, source, rec) as program:
        worker = int(program.stdout.readline())
        program.kill()
        assert eventually(lambda: is_gone(worker), 60)


def test_an_output_is_locked_until_its_writer_is_killed(cli, tmp_path):
    put(tmp_path / "pets" / "cat" / "a.jpg", numbered_image(0))
    source = """
        import pathlib, time
        from gluon_records.convert.staging import staged
        with staged(pathlib.Path("out/a.rec")) as folder:
            (folder / "a.rec").write_bytes(b"half")
            print(flush=True)
            time.sleep(600)
    """
    with start_script(tmp_path, source) as program:
        try:
            program.stdout.readline()
            assert "another run is writing" in cli("pack", "pets", "out/a.rec", status=1).err
        finally:
            program.kill()
    cli("pack", "pets", "out/a.rec")
    assert not [name for name in os.listdir("out") if name.startswith(".")]

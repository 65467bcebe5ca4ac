import json
import os
import signal
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from gluon_records import ImageRecordDataset, RecordFileDataset, recordio

from ..support import encode, eventually, noise, numbered_image, numbers_in, run_script
from .conftest import put

ENDINGS = ["classes.json", "files.jsonl", "idx", "rec", "sum"]


def classes_in(path):
    return json.loads(path.read_text(encoding="utf-8"))["columns"][0]["classes"]


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_class_folders_are_stored_as_they_are_without_the_clutter(cli, pets, tmp_path, executor):
    for name in [".DS_Store", "cat/._0.jpg", "dog/Thumbs.db", ".ipynb_checkpoints/a.jpg"]:
        put(pets / name, b"clutter")
    put(pets / "__MACOSX" / "cat" / "0.jpg", b"clutter")
    put(pets / "dog" / "labels.xml", b"<a/>")
    put(pets / "dog" / "puppies" / "A.PNG", numbered_image(1))
    (pets / "dog" / "loop").symlink_to(pets)
    out, err = cli("pack", pets, "made/pets.rec")
    assert out == f"made{os.sep}pets.rec: 61 records\n" and "1 file that ends in '.xml'" in err
    assert sorted(os.listdir("made")) == [f"pets.{ending}" for ending in ENDINGS]
    assert classes_in(tmp_path / "made" / "pets.classes.json") == ["cat", "dog", "émeu"]
    assert all(numbers_in(x) == y for x, y in ImageRecordDataset("made/pets.rec"))
    stored = recordio.unpack(RecordFileDataset("made/pets.rec")[0])[1]
    assert stored == (pets / "cat" / "0.jpg").read_bytes()


def test_numbered_folders_keep_their_numbers(cli, tmp_path):
    for number in range(12):
        put(tmp_path / "digits" / str(number) / "a.jpg", numbered_image(number))
    cli("pack", "digits", "a.rec", "--class-order", "numeric")
    assert [(numbers_in(x), y) for x, y in ImageRecordDataset("a.rec")] == [
        (n, n) for n in range(12)
    ]


@pytest.mark.parametrize("given", ["train.classes.json", "train.rec", "names.txt"])
def test_a_second_run_can_take_the_firsts_classes(cli, pets, tmp_path, given):
    cli("pack", pets, "train.rec")
    (tmp_path / "names.txt").write_text("cat\r\ndog\r\némeu\r\n", encoding="utf-8-sig")
    put(tmp_path / "held" / "e\u0301meu" / "a.jpg", numbered_image(2))
    assert "other numbers to 'émeu'" in cli("pack", "held", "val.rec").err
    assert "other numbers" not in cli("pack", "held", "val.rec", "--force", "--classes", given).err
    assert ImageRecordDataset("val.rec").labels.tolist() == [2]
    put(tmp_path / "held" / "fox" / "a.jpg", numbered_image(3))
    assert "does not name: 'fox'" in cli("pack", "held", "b.rec", "--classes", given, status=1).err


def test_the_split_is_stratified_and_the_shards_hold_the_rest(cli, pets, tmp_path):
    put(pets / "ñandú" / "only.jpg", numbered_image(3))
    cli("pack", pets, "a.rec", "--val-ratio", 0.2, "--shards", 3, "--resize", 16)
    shards = sorted(tmp_path.glob("a-0000?-of-00003.rec"))
    train, val = ImageRecordDataset(shards), ImageRecordDataset("a_val.rec")
    assert Counter(val.labels.tolist()) == {0: 2, 1: 4, 2: 6}
    assert sorted([*train.keys, *val.keys]) == list(range(61))
    assert all(set(ImageRecordDataset(shard).labels) >= {0, 1, 2} for shard in shards)
    assert train[0][0].shape == (16, 16, 3) and "ñandú" in cli("info", shards[0]).out
    cli("pack", pets, "b.rec", "--val-ratio", 0.2, "--seed", 1)
    assert ImageRecordDataset("b_val.rec").keys.tolist() != val.keys.tolist()


def test_output_does_not_depend_on_the_workers(cli, pets, tmp_path):
    for workers in (1, 5):
        flags = "--shuffle", "--quality", 80, "--val-ratio", 0.1, "--workers", workers
        cli("pack", pets, f"{workers}/a.rec", *flags)
    assert files_in(tmp_path / "1") == files_in(tmp_path / "5")
    assert (np.diff(ImageRecordDataset("1/a.rec").keys) < 0).any()


def test_mxnet_reads_the_result(mx, cli, pets):
    cli("pack", pets, "a.rec")
    assert all(numbers_in(x) == y for x, y in mx.gluon.data.vision.ImageRecordDataset("a.rec"))
    batches = mx.io.ImageRecordIter(
        path_imgrec="a.rec", path_imgidx="a.idx", data_shape=(3, 24, 24), batch_size=60, resize=24
    )
    batch = next(batches)
    assert numbers_in(batch.data[0] / 255).tolist() == batch.label[0].asnumpy().tolist()
    assert Counter(batch.label[0].asnumpy().tolist()) == {0: 10, 1: 20, 2: 30}


def test_every_unreadable_image_is_listed(cli, pets, tmp_path, executor):
    put(pets / "cat" / "cut.jpg", numbered_image(0)[:-40])
    put(pets / "dog" / "empty\x1b[2J.png", b"")
    put(pets / "loose.jpg", numbered_image(0))
    (pets / "dog" / "dangling.jpg").symlink_to("nowhere")
    names = ["cut.jpg", "empty\\x1b[2J.png", "loose.jpg", "dangling.jpg"]
    for flags in ([], ["--resize", 16]):
        errors = cli("pack", pets, "a.rec", *flags, status=1).err
        assert all(name in errors for name in [*names, "--skip-bad"])
        assert os.listdir(tmp_path) == ["pets"]
    assert "a.skipped.txt" in cli("pack", pets, "a.rec", "--skip-bad").err
    lines = (tmp_path / "a.skipped.txt").read_text().splitlines()
    assert len(lines) == 4 and all(any(name in line for line in lines) for name in names)
    assert len(ImageRecordDataset("a.rec")) == 60


def test_only_force_replaces_and_it_leaves_nothing_stale(cli, pets, tmp_path):
    cli("pack", pets, "a.rec", "--shards", 3)
    before = files_in(tmp_path)
    assert "--force" in cli("pack", pets, "a.rec", status=1).err
    put(pets / "cat" / "bad.jpg", b"")
    cli("pack", pets, "a.rec", "--force", status=1)
    assert files_in(tmp_path) == before
    assert "Deleted" in cli("pack", pets / "dog", "a.rec", "--force").err
    assert sorted(files_in(tmp_path)) == [f"a.{ending}" for ending in ENDINGS]


@pytest.mark.parametrize("how", ["SIGKILL", "SIGTERM", "SIGINT"])
def test_a_killed_run_leaves_the_old_output_and_the_next_clears_up(cli, pets, tmp_path, how):
    cli("pack", pets, "a.rec")
    put(tmp_path / "big.png", encode(noise(900, 900), ".png"))
    (tmp_path / "long.lst").write_text("".join(f"{key}\t0\tbig.png\n" for key in range(100_000)))
    before = files_in(tmp_path)
    command = [sys.executable, "-m", "gluon_records", "pack", "long.lst", "a.rec", "--force"]
    with subprocess.Popen(
        [*command, "--resize", "8"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        try:
            assert eventually(lambda: any(p.stat().st_size for p in tmp_path.glob(".*/a.rec")), 60)
            assert "another run" in cli("pack", pets, "a.rec", "--force", status=1).err
        finally:
            run.send_signal(signal.Signals[how])
        assert b"Traceback" not in run.communicate()[1] and run.returncode != 0
    assert files_in(tmp_path) == before
    assert bool(list(tmp_path.glob(".*"))) == (how == "SIGKILL")
    cli("pack", pets, "a.rec", "--force")
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("moves", range(len(ENDINGS)))
def test_a_kill_while_publishing_never_pairs_new_with_old(cli, pets, tmp_path, moves):
    cli("pack", pets / "cat", "a.rec")
    source = f"""
        import os, sys
        from gluon_records.cli import main
        done = []
        def die_at_a_move(event, arguments):
            if event == "os.rename" and done.append(1) is None and len(done) > {moves}:
                os._exit(9)
        sys.addaudithook(die_at_a_move)
        main(["pack", "pets", "a.rec", "--force"])
    """
    run_script(tmp_path, source, status=9)
    assert not (tmp_path / "a.rec").exists()


def test_a_full_disk_leaves_the_old_output(cli, pets, tmp_path):
    cli("pack", pets / "cat", "out/a.rec")
    before = files_in(tmp_path / "out")
    source = """
        import resource, sys
        from gluon_records.cli import main
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        sys.exit(main(["pack", "pets", "out/a.rec", "--force"]))
    """
    assert "error: out/a.rec was not written" in run_script(tmp_path, source, status=1)[1]
    assert files_in(tmp_path / "out") == before and len(os.listdir("out")) == len(ENDINGS)


def test_long_work_shows_progress_on_a_terminal_only(tmp_path):
    source = """
        import time
        from gluon_records.convert.work import progress
        with progress("packing", 2) as bar:
            time.sleep(0.6)
            bar.update()
    """
    assert run_script(tmp_path, source) == ("", "")
    screen, terminal = os.openpty()
    import fcntl
    import struct
    import termios

    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    subprocess.run([sys.executable, tmp_path / "script.py"], stderr=terminal, check=True)
    assert b"packing:  50%" in os.read(screen, 1000)
    os.close(screen)
    os.close(terminal)

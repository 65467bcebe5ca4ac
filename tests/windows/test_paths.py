"""Names that Windows treats in its own way. These tests run on every system."""

import json
import os
import subprocess
import sys

import pytest

from gluon_records import DataLoader, ImageFolderDataset, ImageRecordDataset
from gluon_records import transforms as T
from gluon_records.base.shell import command_line
from gluon_records.convert.classes import write_columns
from gluon_records.records.class_names import Column
from gluon_records.storage import descriptors

from ..convert.conftest import put
from ..support import ROOT, checked_labels, numbered_image, numbered_rec, write_images

# No code page has all of these, and the last takes two units of UTF-16.
ODD = "my données Ж 猫 🐈"


def unchanged(image):
    return image


@pytest.mark.parametrize("kept", [True, False], ids=["kept open", "opened by the extension"])
def test_the_extension_reads_files_with_spaces_and_any_letters(
    tmp_path, monkeypatch, storage_log, kept
):
    if not kept:
        monkeypatch.setattr(descriptors, "capacity", lambda: 0)
    (tmp_path / ODD).mkdir()
    paths = [numbered_rec(tmp_path / ODD / f"{ODD} {n}.rec", 8, 8 * n) for n in range(2)]
    dataset = ImageRecordDataset(paths).transform(T.ToTensor())
    storage_log.clear()
    with DataLoader(dataset, 4, num_workers=2) as loader:
        assert checked_labels(loader) == [*range(16)]
    assert not [one for one in storage_log if one[0] == "read"]  # no record was redone in Python


@pytest.mark.parametrize("start_method", ["spawn"], indirect=True)
def test_spawned_workers_find_a_folder_of_such_names(tmp_path, start_method):
    for label in range(4):
        put(tmp_path / ODD / f"{label} {ODD}" / f"{ODD}.jpg", numbered_image(label))
    dataset = ImageFolderDataset(tmp_path / ODD).transform_first(unchanged)
    with DataLoader(dataset, 2, num_workers=1, thread_pool=False) as loader:
        assert checked_labels(loader) == [0, 1, 2, 3]
    assert dataset.classes == [f"{label} {ODD}" for label in range(4)]


def test_every_command_takes_them_and_writes_the_same_line_ends(cli, tmp_path):
    for label in range(2):
        put(tmp_path / ODD / f"{label} {ODD}" / f"{ODD}.jpg", numbered_image(label))
    rec = tmp_path / f"out {ODD}" / f"{ODD}.rec"
    cli("pack", ODD, rec)
    index = rec.with_suffix(".idx").read_bytes()
    rec.with_suffix(".idx").unlink()
    for command in ("reindex", "checksum", "verify", "info"):
        cli(command, rec)
    assert rec.with_suffix(".idx").read_bytes() == index
    cli("extract", rec, rec.parent / ODD)
    cli("pack", rec.parent / ODD / "list.lst", "again.rec")
    assert (tmp_path / "again.rec").read_bytes() == rec.read_bytes()
    texts = [path for path in tmp_path.rglob("*.*") if path.suffix in (".lst", ".json", ".idx")]
    assert len(texts) >= 5 and not any(b"\r" in path.read_bytes() for path in texts)
    assert sorted(ImageRecordDataset(rec).files) == [f"{n} {ODD}/{ODD}.jpg" for n in range(2)]


def test_a_code_page_that_lacks_the_letters_stops_no_output(tmp_path):
    """That is what Python writes in on Windows, once the output goes to a file or a pipe."""
    rec = numbered_rec(tmp_path / f"{ODD}.rec", 2)

    def printed(*arguments):
        environment = {**os.environ, "PYTHONIOENCODING": "cp1252", "PYTHONPATH": str(ROOT)}
        command = [sys.executable, "-m", "gluon_records", *map(str, arguments)]
        return subprocess.check_output(command, env=environment).decode("cp1252")

    assert "my données \\u0416 \\u732b \\U0001f408.rec" in printed("info", rec)
    assert str(rec) in json.loads(printed("info", "--json", rec)).values()


def test_extract_avoids_the_names_that_windows_forbids(cli, tmp_path):
    names = ["CON", "nul.txt", "aux .x", "com1", "LPT²", 'a<>:"/\\|?*b', "dot.", "end ", "Up", "up"]
    (tmp_path / "in").mkdir()
    rec = write_images(tmp_path / "in" / "a.rec", [numbered_image(n) for n in range(len(names))])
    for count in (len(names) - 1, len(names)):  # the last differs from another only by its case
        write_columns(tmp_path / "in" / "a.classes.json", [Column("class", names[:count])])
        cli("extract", rec, out := tmp_path / str(count))
        folders = [path.name for path in out.iterdir() if path.is_dir()]
        assert len({name.lower() for name in folders}) == len(names)
        for name in folders:
            assert not set(name) & set('<>:"/\\|?*') and name[-1] not in ". "
            assert name.split(".")[0].strip().upper() not in ("CON", "NUL", "AUX", "COM1", "LPT²")
        assert any("LPT" in name for name in folders)


def test_boxes_under_two_spellings_of_a_name_go_into_one_record(cli, tmp_path):
    put(tmp_path / "Photos" / "a.jpg", numbered_image(0))
    rows = ["file,xmin,ymin,xmax,ymax,class", "Photos/a.jpg,1,1,9,9,x", "PHOTOS\\A.JPG,2,2,8,8,x"]
    put(tmp_path / "boxes.csv", "\n".join(rows).encode())
    cli("pack", "boxes.csv", "a.rec", "--boxes")
    assert list(ImageRecordDataset("a.rec").files) == ["Photos/a.jpg"]


def test_a_suggested_command_survives_the_systems_shell(tmp_path):
    words = [str(tmp_path / "plain.rec"), str(tmp_path / f"{ODD} & (more).rec"), "it's"]
    script = put(tmp_path / "echo.py", b"import sys; print(ascii(sys.argv[1:]))")
    line = command_line([sys.executable, str(script), *words])
    assert subprocess.check_output(line, shell=True, text=True).strip() == ascii(words)

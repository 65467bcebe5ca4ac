"""Output that appears whole or not at all."""

from __future__ import annotations

import contextlib
import glob
import os
import shutil
import stat
import sys
import time
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..base.file_lock import locked_file
from ..errors import InputError
from ..records.writer import own_sidecars

_LOCK = ".gluon_records.lock"  # in the staging folder
_ATTEMPTS, _PAUSE = 100, 0.1  # at renaming a file that a program is reading; seconds


class Busy(InputError):
    """Another run holds the workspace."""


def _sync(path: Path) -> None:
    """Until this returns, a full disk or a network share may still fail the write."""
    with open(path, "rb+") as file:
        os.fsync(file.fileno())


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The lock dies with its process, so a folder that nobody holds was left by a killed run."""
    if folder.is_symlink():  # what it points to would be emptied
        raise InputError(f"{folder} is a link. Delete it, and run this again.")
    with contextlib.ExitStack() as stack:
        # Last of all, once the lock's file is closed.
        stack.callback(_remove_remains, folder)
        try:
            stack.enter_context(locked_file(folder / _LOCK, patience=0))
        except (BlockingIOError, FileNotFoundError):  # its holder may have just removed the folder
            stack.pop_all()
            raise Busy(
                f"another run is writing the same output (in {folder}). Wait for it, or end it."
            ) from None
        except OSError:
            pass  # some network file systems have no locks
        yield


def _remove_remains(folder: Path) -> None:
    """Windows and NFS keep a folder while a file in it is open. Another run's folder is safe."""
    with contextlib.suppress(OSError):
        if sys.platform == "win32":  # where this fails if another run has opened it
            (folder / _LOCK).unlink()
        folder.rmdir()


def _contents(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if path.name != _LOCK]


def staging_folder(beside: Path) -> Path:
    return beside.with_name(f".{beside.name}.partial")


def _move_order(path: Path) -> tuple[bool, bool, bool, Path]:
    """A file comes after those that it needs: a list after its images, a .rec after its index."""
    return path.suffix == ".rec", path.suffix in (".lst", ".jsonl"), path.is_file(), path


def _free_names(paths: Iterable[Path], folder: Path) -> None:
    """Delete all of these files or none, by renaming them first.

    Windows will not replace an open file, and may keep a deleted one's name until it is closed.
    But it does rename a file that our datasets have open.
    """
    moved: dict[Path, Path] = {}
    try:
        for path in filter(Path.is_file, paths):
            moved[path] = path.rename(f"{folder}.{uuid.uuid4().hex}.old")
    except BaseException as error:
        for old, aside in reversed(moved.items()):
            aside.rename(old)
        if not isinstance(error, PermissionError):
            raise
        raise InputError(
            f"nothing was written, because {error.filename} cannot be replaced. Close the program "
            "that has it open, or choose another place, and run this again."
        ) from None
    for aside in folder.parent.glob(f"{glob.escape(folder.name)}.*.old"):  # and a killed run's
        with contextlib.suppress(OSError):  # it was deleted before, and is still open
            aside.chmod(stat.S_IWRITE)  # a read-only file could not be deleted
            aside.unlink()


def _make_private(folder: Path) -> None:
    """What is written there may replace a file that others cannot read."""
    with contextlib.suppress(OSError):  # not every file system keeps modes
        folder.chmod(stat.S_IMODE(folder.stat().st_mode) & ~(stat.S_IRWXG | stat.S_IRWXO))


def _keep_access(made: Iterable[Path], home: Path, replaced: Iterable[Path]) -> None:
    """Give each new file the mode, group and owner of the file that it replaces.

    One under a new name, as when the number of shards changes, follows an old file of its kind.
    """
    kinds = {path.suffix: path for path in replaced if path.is_file()}
    for path in filter(Path.is_file, made):
        old = home / path.name if (home / path.name).is_file() else kinds.get(path.suffix)
        if old is None:
            continue
        status = old.stat()
        if sys.platform != "win32":
            for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
                with contextlib.suppress(OSError):  # only root may give a file away
                    os.chown(path, owner, group)
        with contextlib.suppress(OSError):  # not every file system keeps modes
            path.chmod(stat.S_IMODE(status.st_mode))


def sync_folder(folder: Path) -> None:
    """Make the renames in a folder last through a power cut, where the system offers that."""
    with contextlib.suppress(OSError):  # Windows and some network file systems do not
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextlib.contextmanager
def workspace(beside: Path) -> Iterator[Path]:
    """A hidden folder that only one run can hold, with whatever a killed run has left in it."""
    folder, owner = staging_folder(beside), os.getpid()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot write in {beside.parent}: {error.strerror}. Choose another place."
        ) from None
    with _locked(folder):
        _make_private(folder)
        try:
            yield folder
        finally:
            if os.getpid() == owner:  # and not a forked child that is ending
                shutil.rmtree(folder, ignore_errors=True)


def empty(folder: Path) -> None:
    """Delete what a killed run has left in a workspace."""
    for leftover in _contents(folder):
        if leftover.is_dir():
            shutil.rmtree(leftover)
        else:
            leftover.unlink()


def _refuse_busy(paths: Iterable[Path], own_folder: Path) -> None:
    """A `RecordWriter` holds the workspace of its .rec file, for that and the files beside it."""
    recs = {path.with_suffix(".rec") for path in paths if path.suffix in (".rec", ".idx", ".sum")}
    for folder in set(map(staging_folder, recs)) - {own_folder}:
        if folder.is_dir():
            with _locked(folder):
                pass


def publish(folder: Path, obsolete: Iterable[Path] = ()) -> None:
    """Move a workspace's contents to the folder that it lies in.

    Old .rec files go first and new ones come last, so none ever stands beside another's index or
    class names. `obsolete` files are deleted with them, and so are our checksums and file names.
    """
    home = folder.parent
    made = sorted(_contents(folder), key=_move_order)
    for path in filter(Path.is_file, made):
        _sync(path)
        if (home / path.name).is_dir():
            raise InputError(f"{home / path.name} is a folder. Choose another name.")
    replaced = [*obsolete, *(home / path.name for path in made if path.suffix == ".rec")]
    recs = [path for path in replaced if path.suffix == ".rec"]
    replaced += [Path(name) for path in recs for name in own_sidecars(path)]
    replaced.sort(key=lambda path: path.suffix != ".rec")
    _refuse_busy([*replaced, *(home / path.name for path in made)], folder)
    _keep_access(made, home, replaced)
    if sys.platform == "win32":
        _free_names([*replaced, *(home / path.name for path in made)], folder)
    for path in replaced:
        path.unlink(missing_ok=True)
    first_rec = next((path for path in made if path.suffix == ".rec"), None)
    for path in made:
        if path == first_rec:
            sync_folder(home)
        os.replace(path, home / path.name)
    sync_folder(home)


def _move_aside(path: Path) -> None:
    """On Windows that has to wait for a dataset that is just reading its index."""
    aside = path.with_name(f".{path.name}.{uuid.uuid4().hex}.aside")
    for _ in range(_ATTEMPTS):
        with contextlib.suppress(PermissionError):
            path.rename(aside)
            return
        time.sleep(_PAUSE)
    path.rename(aside)


def _moved_aside(path: Path) -> list[Path]:
    return list(path.parent.glob(f".{glob.escape(path.name)}.*.aside"))


def replace(new: Path, old: Path) -> None:
    """Put a finished file in the place of another, if there is one, in a single step.

    Windows needs two for a file that a dataset has open. `bring_back` mends a kill between them.
    """
    _sync(new)
    _keep_access([new], old.parent, [])
    try:
        os.replace(new, old)
    except PermissionError:
        if sys.platform != "win32":
            raise
        _move_aside(old)
        os.replace(new, old)
    for aside in _moved_aside(old):
        with contextlib.suppress(OSError):  # it was deleted before, and is still open
            aside.unlink()


def bring_back(path: Path) -> None:
    """Restore a file that `replace` had moved away when it was killed."""
    if not path.exists() and (aside := _moved_aside(path)):
        max(aside, key=os.path.getmtime).rename(path)


@contextlib.contextmanager
def staged(beside: Path, obsolete: Iterable[Path] = ()) -> Iterator[Path]:
    """A hidden folder whose contents `publish` moves to `beside`'s folder if the block succeeds."""
    with workspace(beside) as folder:
        try:
            empty(folder)
            yield folder
            publish(folder, obsolete)
        except OSError as error:
            # The hidden folder's name would only puzzle.
            name = Path(error.filename).name if isinstance(error.filename, str) else beside.name
            reason = os.strerror(error.errno) if error.errno else str(error)
            raise InputError(
                f"{beside.parent / name} was not written: {reason}. Make room or choose another "
                "place, and run this again."
            ) from None

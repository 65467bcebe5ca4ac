"""Puts the libraries that fetch.py installed inside a wheel, under private names."""

from __future__ import annotations

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SYMBOL_PREFIX = "gluon_records_"


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True)


def repair(wheel: Path, prefix: Path, folder: Path) -> None:
    """Runs the system's usual tool, which copies the libraries in."""
    if sys.platform == "linux":
        # It takes the platform from AUDITWHEEL_PLAT, and fails if the wheel needs a newer glibc.
        run("auditwheel", "repair", "-w", folder, wheel)
    elif sys.platform == "darwin":
        run("delocate-wheel", "-w", folder, wheel)
    else:
        run("delvewheel", "repair", "--add-path", prefix / "Library/bin", "-w", folder, wheel)


def rename_symbols(tree: Path, table: Path) -> None:
    """Linux binds a name to its first global definition, whatever the file is called.

    libmxnet.so exports a libjpeg of its own, which would otherwise replace ours in a program that
    loads it globally.
    """
    libraries = sorted(tree.glob("*.libs/*"))
    listing = subprocess.check_output(["nm", "-DPA", "--defined-only", *libraries], text=True)
    symbols = (line.rpartition(": ")[2].split() for line in listing.splitlines())
    names = {name.partition("@")[0] for name, kind, *_ in symbols if kind != "A"}
    table.write_text("".join(f"{name} {SYMBOL_PREFIX}{name}\n" for name in sorted(names)))
    for binary in (*libraries, *tree.glob("gluon_records/native/*.so")):
        run("patchelf", "--rename-dynamic-symbols", table, binary)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="the folder that fetch.py made")
    parser.add_argument("wheel", type=Path, help="built with that as GLUON_RECORDS_PREFIX")
    parser.add_argument("destination", type=Path, help="the folder for the finished wheel")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        repair(options.wheel, options.prefix, scratch)
        run(sys.executable, "-m", "wheel", "unpack", "-d", scratch, *scratch.glob("*.whl"))
        (metadata,) = scratch.glob("*/*.dist-info")
        if sys.platform == "linux":
            rename_symbols(metadata.parent, scratch / "symbols")
        shutil.copytree(options.prefix / "licenses", metadata / "licenses", dirs_exist_ok=True)
        options.destination.mkdir(parents=True, exist_ok=True)
        run(sys.executable, "-m", "wheel", "pack", "-d", options.destination, metadata.parent)


if __name__ == "__main__":
    main()

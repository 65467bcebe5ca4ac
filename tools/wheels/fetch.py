"""Installs the libraries that go inside a wheel from conda-forge, with their licence notices."""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

# Our Huffman decoder knows the private structures of libjpeg-turbo 2 and 3.
LIBRARIES = {"libjpeg-turbo": ">=3.1,<4", "libdeflate": ">=1.22"}
# The IJG licence asks for this sentence wherever only a binary is distributed.
CREDIT = "This software is based in part on the work of the Independent JPEG Group.\n"


def install(prefix: Path, packages: list[str]) -> None:
    installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if not installer:
        sys.exit("A wheel's libraries come from conda-forge. Install micromamba or conda.")
    options = ["-y", "-q", "-p", str(prefix), "--override-channels", "-c", "conda-forge"]
    subprocess.run([installer, "create", *options, *packages], check=True)


def gather_notices(prefix: Path, name: str) -> None:
    """Conda leaves them in its cache, which a build's container cannot see."""
    (record,) = prefix.glob(f"conda-meta/{name}-[0-9]*.json")
    package = json.loads(record.read_text(encoding="utf-8"))
    unpacked = Path(package["extracted_package_dir"])
    folder = prefix / "licenses" / f"{name}-{package['version']}"
    shutil.copytree(unpacked / "info/licenses", folder)
    if name == "libjpeg-turbo":
        (ijg,) = unpacked.glob("**/doc/libjpeg-turbo/README.ijg")
        shutil.copy(ijg, folder)
        (folder / "NOTICE").write_text(CREDIT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="a folder that does not exist yet")
    parser.add_argument("tools", nargs="*", help="more packages, such as a compiler")
    options = parser.parse_args()
    if options.prefix.exists():
        parser.error(f"{options.prefix} exists. Remove it, or name another folder.")
    libraries = [name + versions for name, versions in LIBRARIES.items()]
    install(options.prefix.resolve(), libraries + options.tools)
    for name in LIBRARIES:
        gather_notices(options.prefix, name)


if __name__ == "__main__":
    main()

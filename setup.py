"""Builds the C extension. Where that fails, the package installs without it."""

from __future__ import annotations

import os
import re
import shutil
import site
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from glob import glob
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, NamedTuple

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.config.setupcfg import read_configuration
from setuptools.errors import CCompilerError, CompileError

SOURCES = "gluon_records/native/src"
# The buffer protocol joined the stable ABI in 3.11. Free-threaded builds have no stable ABI.
HAS_STABLE_ABI = sys.version_info >= (3, 11) and not sysconfig.get_config_var("Py_GIL_DISABLED")
# Only on request, because an older build under this Python's own name would shadow an abi3 one.
IS_ABI3 = HAS_STABLE_ABI and os.environ.get("GLUON_RECORDS_ABI3") == "1"

REMEDY = """libjpeg-turbo 2.0 or later and libdeflate (or zlib) are needed with their headers, \
and a C compiler. IJG's libjpeg, which conda calls jpeg, will not do.
  Debian, Ubuntu: apt install build-essential pkg-config python3-dev libjpeg-dev libdeflate-dev
  Fedora, RHEL:   dnf install gcc python3-devel libjpeg-turbo-devel libdeflate-devel
  conda:          conda install -c conda-forge c-compiler libjpeg-turbo libdeflate
  Homebrew:       brew install pkgconf jpeg-turbo libdeflate
Or set GLUON_RECORDS_PREFIX to the folder that holds their include and lib folders."""

VARIANTS = {
    "opencv-python-headless": r"opencv(-contrib)?-python(-headless)?",
    "mxnet": r"mxnet-(cu\d+(mkl)?|mkl|native)",
}


class Library(NamedTuple):
    package: str  # its name for pkg-config
    name: str  # and for the linker
    headers: tuple[str, ...]
    probe: str  # C that compiles only with the right headers


JPEG = Library(
    "libjpeg",
    "jpeg",
    ("jpeglib.h", "jconfig*.h", "jmorecfg.h", "jerror.h"),
    f'#include "{Path(SOURCES, "codecs/jpeg/library.h").resolve().as_posix()}"',
)
# Both compute the same checksums, and zlib takes seven times as long.
DEFLATE = Library("libdeflate", "deflate", ("libdeflate.h",), "#include <libdeflate.h>")
ZLIB = Library("zlib", "z", ("zlib.h", "zconf*.h"), "#include <zlib.h>")


class Location(NamedTuple):
    """A library's files. Where there are none, the compiler's own search finds them."""

    headers: list[Path]
    file: Path | None


def located(library: Library, include: Path, lib: Path) -> Iterator[Location]:
    """The library in these two folders, if it is there."""
    multiarch = sysconfig.get_config_var("MULTIARCH") or ""
    name = library.name
    names = f"lib{name}.so", f"lib{name}.dylib", f"{name}.lib", f"lib{name}.dll.a", f"lib{name}.a"
    folders = lib / multiarch, lib.with_name("lib64"), lib
    files = [folder / name for folder in folders for name in names if (folder / name).is_file()]
    headers = [
        header
        for folder in (include, include / multiarch)
        for pattern in library.headers
        for header in folder.glob(pattern)
    ]
    if files and headers:
        yield Location(headers, files[0])


def under(library: Library, prefix: Path) -> Iterator[Location]:
    for root in (prefix, prefix / "Library"):  # the second is conda's on Windows
        yield from located(library, root / "include", root / "lib")


def from_pkg_config(library: Library) -> Iterator[Location]:
    command = ["pkg-config", library.package]
    if shutil.which("pkg-config") and subprocess.run([*command, "--exists"]).returncode == 0:
        include, lib = (
            Path(subprocess.check_output([*command, f"--variable={name}"], text=True).strip())
            for name in ("includedir", "libdir")
        )
        yield from located(library, include, lib)


def candidates(library: Library) -> Iterator[Location]:
    """The user's choice, or else the compiler's own paths and then pkg-config's."""
    if prefix := os.environ.get("GLUON_RECORDS_PREFIX"):
        yield from under(library, Path(prefix).resolve())
    else:
        yield Location([], None)
        yield from from_pkg_config(library)


def on_all_cores(compile_files: Callable[..., list[str]]) -> Callable[..., list[str]]:
    """setuptools compiles an extension's files one after another."""

    def compile_together(sources: list[str], **settings: Any) -> list[str]:
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
            return list(pool.map(lambda source: compile_files([source], **settings)[0], sources))

    return compile_together


class BuildExtension(build_ext):
    """Chooses the flags and the libraries, once the compiler is known."""

    def build_extension(self, ext: Extension) -> None:
        if self.compiler.compiler_type == "msvc":
            ext.extra_compile_args += ["/std:c11", "/O2", "/fp:precise", "/utf-8"]
            ext.define_macros.append(("_CRT_SECURE_NO_WARNINGS", "1"))
        else:
            # Fused multiply-adds would round the resampling weights differently on some processors.
            ext.extra_compile_args += ["-std=gnu11", "-O3", "-ffp-contract=off"]
            ext.extra_compile_args += [
                "-fvisibility=hidden",
                "-Werror=implicit-function-declaration",
            ]
        if os.name == "posix":
            ext.libraries += ["m", "pthread"]
        if sys.platform == "linux":
            ext.extra_link_args.append("-Wl,--exclude-libs,ALL")  # a static library stays private
        if not self.link_with(JPEG, ext):
            raise CompileError(REMEDY)
        if self.link_with(DEFLATE, ext):
            ext.define_macros.append(("GR_LIBDEFLATE", "1"))
        elif not self.link_with(ZLIB, ext):
            raise CompileError(REMEDY)
        self.compiler.compile = on_all_cores(self.compiler.compile)
        super().build_extension(ext)

    def link_with(self, library: Library, ext: Extension) -> bool:
        """Adds the first copy of the library that compiles and links, if there is one."""
        folder = Path(self.build_temp, library.package)
        for headers, file in candidates(library):
            # Conda's Python puts its own folders first, and GCC ignores -I/usr/include. So the
            # chosen headers are copied, and the library is named by its path.
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            for header in headers:
                shutil.copyfile(header, folder / header.name)
            files, names = ([str(file)], []) if file else ([], [library.name])
            probe = folder / "probe.c"
            probe.write_text(f"{library.probe}\nint probe;\n", encoding="utf-8")
            try:
                objects = self.compiler.compile([str(probe)], str(folder), None, [str(folder)])
                self.compiler.link_shared_object(
                    objects + files, str(folder / "probe.out"), libraries=names
                )
            except CCompilerError:
                continue
            print(f"using {file or library.package}")
            ext.include_dirs.append(str(folder))
            ext.extra_objects += files
            ext.libraries += names
            if file and os.name == "posix" and file.suffix != ".a":
                ext.runtime_library_dirs.append(str(file.parent))
            return True
        return False


def requirements() -> dict[str, Any]:
    """Those of setup.cfg, fitted to the environment that pip is installing into.

    OpenCV and MXNet each come in several packages that hold the same files, so that pip would
    write ours over the user's. Metadata cannot ask for one of several, so this names the user's.
    """
    folders = site.getsitepackages()  # which pip's isolated build leaves out of sys.path alone
    if sys.prefix == sys.base_prefix:
        folders.append(site.getusersitepackages())
    installed = {
        (package.metadata["Name"] or "").lower().replace("_", "-"): package.version
        for package in distributions(path=folders)
    }
    theirs = {
        ours: name
        for ours, pattern in VARIANTS.items()
        for name in sorted(installed)
        if re.fullmatch(pattern, name) and ours not in installed
    }

    def fitted(lines: list[str]) -> list[str]:
        return [re.sub(r"^[\w-]+", lambda name: theirs.get(name[0], name[0]), one) for one in lines]

    declared = read_configuration("setup.cfg")["options"]
    required = fitted(declared["install_requires"])
    has_mxnet = "mxnet" in installed or "mxnet" in theirs
    if has_mxnet and installed.get("numpy", "").startswith("1."):
        required.append("numpy<2")  # or the newest OpenCV brings NumPy 2, on which MXNet fails
    extras = {extra: fitted(lines) for extra, lines in declared["extras_require"].items()}
    return {"install_requires": required, "extras_require": extras}


core = Extension(
    "gluon_records.native._core",
    sources=sorted(glob(f"{SOURCES}/**/*.c", recursive=True)),
    depends=[*sorted(glob(f"{SOURCES}/**/*.h", recursive=True)), "setup.py"],
    define_macros=[("Py_LIMITED_API", "0x030B0000")] if HAS_STABLE_ABI else [],
    py_limited_api=IS_ABI3,
    optional=os.environ.get("GLUON_RECORDS_NATIVE") != "1",
)

setup(
    # Not "0": a process that has warned of a missing extension hands that on to pip.
    ext_modules=[] if os.environ.get("GLUON_RECORDS_NATIVE") == "skip" else [core],
    cmdclass={"build_ext": BuildExtension},
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if IS_ABI3 else {},
    **requirements(),
)

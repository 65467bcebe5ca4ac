"""The C extension, where it could be built. `core` is None elsewhere."""

from __future__ import annotations

import contextlib
import ctypes
import os
import warnings
from importlib.util import find_spec
from typing import TYPE_CHECKING

from .structs import check_layout


def _bind_to_own_libjpeg() -> None:
    """A global libjpeg, such as the one in a libmxnet.so loaded so, would stand in for ours.

    Deep binding prevents that. It is kept for this case because it also bypasses LD_PRELOAD.
    """
    deep = getattr(os, "RTLD_DEEPBIND", 0)
    if deep and not os.environ.get("LD_PRELOAD") and hasattr(ctypes.CDLL(None), "jpeg_std_error"):
        spec = find_spec(f"{__name__}._core")
        with contextlib.suppress(OSError):  # the import reports it
            ctypes.CDLL(spec.origin if spec else None, deep)


if TYPE_CHECKING:
    from . import _core as core
elif os.environ.get("GLUON_RECORDS_NATIVE") == "0":
    core = None
else:
    try:
        _bind_to_own_libjpeg()
        import gluon_records.native._core as core

        check_layout(getattr(core, "LAYOUT", {}))
    except ImportError as error:
        core = None
        # Workers inherit the setting, so that the warning comes once for the whole job.
        os.environ["GLUON_RECORDS_NATIVE"] = "0"
        warnings.warn(
            f"gluon_records is running on OpenCV alone, without its fast JPEG decoder ({error}). "
            "To get it, install a wheel that holds it, or a C compiler and the headers of "
            "libjpeg-turbo and libdeflate. Debian and Ubuntu: "
            "apt install build-essential python3-dev pkg-config libjpeg-dev libdeflate-dev. "
            "Fedora: dnf install gcc python3-devel libjpeg-turbo-devel libdeflate-devel. "
            "conda, whose jpeg package will not do: "
            "conda install -c conda-forge c-compiler libjpeg-turbo libdeflate. "
            "Homebrew: brew install pkgconf jpeg-turbo libdeflate. Then install gluon_records "
            "again with "
            "pip's --force-reinstall --no-deps --no-cache-dir. "
            "GLUON_RECORDS_NATIVE=0 silences this warning.",
            RuntimeWarning,
            stacklevel=2,
        )

__all__ = ["core"]

"""libmxnet.so exports a libjpeg, which a program can make global before it imports us."""

import os

import numpy as np
import pytest

from ..support import decode, encode, noise, run_script, write_images

SCRIPT = """
    import ctypes, sys
    import numpy as np

    ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
    assert ctypes.CDLL(None).jpeg_std_error
    from gluon_records import ImageRecordDataset, native, transforms as T

    assert native.core.OWN_HUFFMAN
    np.save("crop.npy", ImageRecordDataset("a.rec").transform(T.CropResize(40, 30, 50, 60))[0][0])
"""


@pytest.mark.skipif(not hasattr(os, "RTLD_DEEPBIND"), reason="needs glibc")
def test_a_global_mxnet_does_not_replace_our_libjpeg(tmp_path, monkeypatch):
    pytest.importorskip("gluon_records.gluon", exc_type=ImportError)
    from mxnet.libinfo import find_lib_path

    monkeypatch.delenv("LD_PRELOAD", raising=False)
    image = encode(noise(160, 120))
    write_images(tmp_path / "a.rec", [image])
    run_script(tmp_path, SCRIPT, find_lib_path()[0], cwd=tmp_path)
    assert np.array_equal(np.load(tmp_path / "crop.npy"), decode(image)[30:90, 40:90])

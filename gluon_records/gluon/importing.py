"""Importing MXNet, which needs help with NumPy. The other modules take `mx` from here."""

import numpy as np

__all__ = ["mx"]

if int(np.__version__.partition(".")[0]) > 1:
    raise ImportError(
        f"MXNet does not work with NumPy {np.__version__}. Install gluon_records with its mxnet "
        "extra, which brings NumPy 1, or import the NumPy loader from gluon_records itself. "
        'If MXNet is there already, run pip install "numpy<2" "opencv-python-headless<4.12" '
        "instead, with the name of the OpenCV package that you have."
    )
if "bool" not in vars(np):
    vars(np)["bool"] = bool  # MXNet uses it, and NumPy 1.24 to 1.26 lack it

try:
    import mxnet as mx
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"gluon_records.gluon needs MXNet ({error}). Install gluon_records with its mxnet extra, "
        "or import the NumPy loader from gluon_records itself.",
        name=error.name,
    ) from error

"""Turning what a case gives into digests and arrays that can be stored and compared."""

import hashlib
import json
from collections import defaultdict

import numpy as np

from . import DATA

DIGESTS, PIXELS, SPREADS = DATA / "digests.json", DATA / "pixels.npz", DATA / "spreads.json"


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def _leaves(value):
    """Each array in `value`, with its framework, type and shape."""
    if isinstance(value, (list, tuple)):
        yield f"{len(value)} items", np.empty(0, np.uint8)
        for item in value:
            yield from _leaves(item)
        return
    if type(value) is int:
        value = np.int64(value)  # NumPy 1 would take 32 bits on Windows
    array = value.asnumpy() if hasattr(value, "asnumpy") else np.asarray(value)
    assert array.dtype != object, value
    framework = type(value).__module__.partition(".")[0] if array.ndim else "scalar"
    yield f"{framework} {array.dtype.str} {array.shape}", array


def summarize(outputs, inexact=()):
    """From (field, value) pairs to a digest of each field, and the values of the `inexact` ones.

    The digest of an inexact field covers its types and shapes alone.
    """
    hashes, values = defaultdict(hashlib.sha256), defaultdict(list)
    for field, value in outputs:
        for description, array in _leaves(value):
            hashes[field].update(description.encode())
            if field in inexact:
                values[field].append(array.flatten())
            else:
                hashes[field].update(array.tobytes())
    assert hashes and values.keys() == set(inexact)
    digests = {field: found.hexdigest()[:12] for field, found in hashes.items()}
    return digests, {field: np.concatenate(parts) for field, parts in values.items()}


def distance(these, those):
    gaps = np.abs(these.astype(np.float64) - those)
    return {"max": float(gaps.max()), "mean": float(gaps.mean())}


def tolerance(spread, dtype):
    """The recorded spread, with room for the rounding of processors that were not measured."""
    step = 1 if dtype.kind in "iu" else 1e-5
    most = max(spread["max"], step) if dtype.kind in "iu" else spread["max"] + step
    return {"max": most, "mean": 1.25 * spread["mean"] + step / 100}

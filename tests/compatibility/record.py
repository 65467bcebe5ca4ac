"""Record what the release does into data/. Only the release may be the one that is imported:

    git archive --prefix=build/release/ 8dbf020 | tar -x --exclude=tests && cd build/release
    python setup.py build_ext --inplace
    PYTHONPATH=../.. python -m tests.compatibility.record

Run it in each environment (MXNet, PyTorch, torchvision, the oldest OpenCV), each also with
GLUON_RECORDS_NATIVE=0 and with OPENCV_IPP=disabled. A run adds what is missing, and widens the
spread of the pixels that OpenCV makes. It never replaces a digest: to correct one, delete its line.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

import gluon_records

from . import flags, images, inputs, outputs, signatures, stored
from .case import missing
from .cases import CASES

CHECKOUT = Path(gluon_records.__file__).parent.parent


def _write_json(path, entries):
    """One entry to a line, so that a diff shows which changed."""
    lines = (f"{json.dumps(key)}: {json.dumps(entries[key])}" for key in sorted(entries))
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def _record_interface():
    names, arguments = map(outputs.read_json, (signatures.RECORDED, flags.RECORDED))
    for module in signatures.MODULES:
        if not missing([module]):
            described = signatures.describe(module)
            names = {f"{module}:{name}": one for name, one in described.items()} | names
    for program, needs in flags.PROGRAMS.items():
        if not missing(needs):
            arguments = flags.describe(program, CHECKOUT / "tools") | arguments
    _write_json(signatures.RECORDED, names)
    _write_json(flags.RECORDED, arguments)


def _record_cases(folder):
    """Returns the cases that contradict what was recorded before."""
    executor = "opencv" if os.environ.get("GLUON_RECORDS_NATIVE") == "0" else "native"
    digests, spreads = map(outputs.read_json, (outputs.DIGESTS, outputs.SPREADS))
    pixels = dict(np.load(outputs.PIXELS)) if outputs.PIXELS.exists() else {}
    conflicts = []
    for name, case in CASES.items():
        for workers in () if missing(case.needs) else case.workers:
            key = case.key(name, executor, workers)
            found, arrays = outputs.summarize(case.run(folder, workers), case.inexact)
            is_new = key not in digests
            if digests.setdefault(key, found) != found:
                differing = [field for field in found if found[field] != digests[key].get(field)]
                conflicts.append(f"{key}, with {workers} workers: {differing}")
                continue
            for field, array in arrays.items():
                entry = f"{key}, {field}"
                if is_new:
                    pixels[entry], spreads[entry] = array, {"max": 0, "mean": 0}
                gaps = outputs.distance(array, pixels[entry])
                spreads[entry] = {kind: max(gaps[kind], spreads[entry][kind]) for kind in gaps}
    _write_json(outputs.DIGESTS, digests)
    _write_json(outputs.SPREADS, spreads)
    np.savez_compressed(outputs.PIXELS, **pixels)
    return conflicts


def main():
    print(f"Recording {CHECKOUT}")
    if not images.FOLDER.exists():
        images.draw()
    with tempfile.TemporaryDirectory() as scratch:
        if not stored.FOLDER.exists():
            stored.write(Path(scratch))
        conflicts = _record_cases(inputs.write(Path(scratch)))
    _record_interface()
    if conflicts:
        sys.exit("These differ from what is recorded, which was kept:\n" + "\n".join(conflicts))


if __name__ == "__main__":
    main()

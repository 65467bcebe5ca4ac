"""Write a release's pickles into data/pickles. Only that release may be the one that is imported:

    cd RELEASE_CHECKOUT && rm -r tests
    PYTHONPATH=THIS_CHECKOUT python -m tests.compatibility.pickles.record COMMIT GROUP...

Record "numpy" under NumPy 1, whose pickles NumPy 2 reads. What a release cannot make, pickle or
read back is printed and left out.
"""

import importlib
import sys
import tempfile
from pathlib import Path

import gluon_records

from .. import outputs
from . import archives, files
from .cases import GROUPS


def _record_case(case, api, folder):
    """Returns its pickle at each protocol, and the digests of what the release reads from them."""
    value = case.make(api, folder)
    pickles = {one: archives.dumps(value, one, folder) for one in archives.PROTOCOLS}
    copies = [archives.loads(data, folder) for data in pickles.values()]
    first, second = (outputs.summarize(case.read(one, api, folder), case.inexact) for one in copies)
    assert first[0] == second[0], "it is not repeatable"
    return pickles, first[0]


def _record_group(release, group, folder):
    api = importlib.import_module(GROUPS[group].module)
    pickles, digests = {}, {}
    for name, case in GROUPS[group].cases.items():
        try:
            by_protocol, digests[name] = _record_case(case, api, folder)
        except Exception as error:
            print(f"Left out {group}: {name}: {error!r}")
            continue
        for protocol, data in by_protocol.items():
            assert str(folder).encode() not in data, f"{name} holds a local path"
            pickles[name, protocol] = data
    archives.write(release, group, pickles, digests)


def main(release, *groups):
    print(f"Recording {Path(gluon_records.__file__).parent} as {release}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = files.write(Path(scratch))
        for group in groups:
            _record_group(release, group, folder)


if __name__ == "__main__":
    main(*sys.argv[1:])

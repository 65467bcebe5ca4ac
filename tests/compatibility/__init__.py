"""What the releases did, which every later commit must do too.

Commit 8dbf020 is release 0.1.0. It pins the batches, the interface and the stored files, which
`record` writes into data/. It and commit 8c8e8bb both pin the pickles, which `pickles.record`
writes. These tests use the public API alone.
"""

from pathlib import Path

DATA = Path(__file__).parent / "data"
RELEASES = ("8dbf020", "8c8e8bb")

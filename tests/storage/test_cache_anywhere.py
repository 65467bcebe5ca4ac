"""The download cache before a server that runs on every system, Windows too."""

from gluon_records import DataLoader, ImageRecordDataset

from ..support import checked_labels, run_script
from .imitation import file_in, serving
from .support import large_rec

EPOCH = """
    import sys
    from gluon_records import DataLoader, ImageRecordDataset
    from tests.support import checked_labels
    dataset = ImageRecordDataset(sys.argv[1], cache_dir=sys.argv[2])
    print(len(checked_labels(DataLoader(dataset, 8, num_workers=2))))
"""


def test_what_one_process_has_fetched_the_next_finds(clean_client, tmp_path):
    large_rec(tmp_path / "a.rec", 150)
    folder = tmp_path / "cache"
    with serving(lambda request: file_in(tmp_path, request)) as server:
        url = f"{server.root}/a.rec"
        assert run_script(tmp_path, EPOCH, url, folder) == ("150\n", "")
        server.requests.clear()
        dataset = ImageRecordDataset(url, cache_dir=folder)
        assert checked_labels(DataLoader(dataset, 16)) == list(range(150))
    ranges = {one.headers["Range"] for one in server.requests if one.name == "a.rec"}
    assert ranges <= {"bytes=0-0", "bytes=0-4095"}  # which come with the object's version
    segments = sum(one.stat().st_size for one in folder.glob("*/*/*"))
    ledger = (folder / "gluon_records-v1" / "usage").read_bytes()
    assert int.from_bytes(ledger[:8], "little") == segments > 3_000_000

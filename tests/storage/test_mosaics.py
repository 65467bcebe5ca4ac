"""The partners of mosaics are fetched ahead, as their samples are."""

from gluon_records import DataLoader
from gluon_records import transforms as T
from gluon_records.storage.read_ahead import Fetcher

from ..engine.mosaics import with_boxes, write_samples
from ..support import same_batches


def test_a_url_is_told_of_every_tile_before_that_is_read(http, tmp_path, monkeypatch):
    path = write_samples(tmp_path / "a.rec", 24)
    remote, local = (with_boxes(one, T.Mosaic(16)) for one in (http.put(path), path))
    remote[0]
    calls = {"expect": [], "take": []}
    for name, log in calls.items():

        def logged(fetcher, files, offsets, sizes, log=log, real=getattr(Fetcher, name)):  # noqa: B008
            log.append(offsets.tolist())
            return real(fetcher, files, offsets, sizes)

        monkeypatch.setattr(Fetcher, name, logged)
    assert same_batches(
        *(DataLoader(one, 6, True, seed=0, num_workers=2) for one in (remote, local))
    )
    assert len(calls["take"][0]) % 24 == 0
    assert all(offsets in calls["expect"] for offsets in calls["take"])

"""label="objects" in PyTorch's and Gluon's modules."""

import numpy as np
import pytest

from gluon_records import transforms as T

from ..records.annotated import BOXES, annotation, filled, write_annotated
from ..support import as_numpy


@pytest.fixture(params=["torch", "gluon"])
def module(request):
    return pytest.importorskip(f"gluon_records.{request.param}", exc_type=ImportError)


def test_each_module_gives_dicts(tmp_path, module):
    path = write_annotated(tmp_path / "a.rec", [annotation(), annotation(())], ["a", "b"], [3, 5])
    dataset = module.ImageRecordDataset(path, label="objects", target_keys=["masks"])
    assert dataset.classes == ["__background__", "a", "b"] and dataset.category_ids == [None, 3, 5]
    ((images, (target, empty)),) = module.DataLoader(dataset.transform(T.ToTensor()), 2)
    assert tuple(images.shape) == (2, 3, 48, 64) and len(empty["boxes"]) == 0
    for one in (target, dataset[0][1]):
        assert np.array_equal(as_numpy(one["masks"]), list(map(filled, BOXES)))
        assert as_numpy(one["labels"]).tolist() == [1, 2]
    assert isinstance(dataset.labels[0]["boxes"], np.ndarray)

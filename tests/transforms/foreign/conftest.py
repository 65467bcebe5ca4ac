import pytest
from PIL import Image

from ...support import encode, photographs, write_images
from .scenes import Scenes


@pytest.fixture(params=["torchvision.transforms", "torchvision.transforms.v2"], ids=["v1", "v2"])
def tv(request):
    return pytest.importorskip(request.param)


@pytest.fixture
def v2():
    return pytest.importorskip("torchvision.transforms.v2")


@pytest.fixture
def references(v2):
    from . import references

    return references


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    return Scenes(tmp_path_factory.mktemp("scenes"))


@pytest.fixture
def timm():
    return pytest.importorskip("timm")


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """A file of JPEGs, and the same as Pillow decodes them."""
    folder = tmp_path_factory.mktemp("photos")
    jpegs = [encode(photo) for photo in photographs(6)]
    for number, jpeg in enumerate(jpegs):
        (folder / f"{number}.jpg").write_bytes(jpeg)
    images = [Image.open(folder / f"{number}.jpg").convert("RGB") for number in range(len(jpegs))]
    return write_images(folder / "a.rec", jpegs), images

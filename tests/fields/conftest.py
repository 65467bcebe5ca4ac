import pytest

from .painted import pack_painted


@pytest.fixture(scope="session")
def painted(tmp_path_factory):
    return pack_painted(tmp_path_factory.mktemp("painted"))

from ..convert.conftest import cli  # noqa: F401

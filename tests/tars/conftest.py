from ..convert.conftest import cli

__all__ = ["cli"]

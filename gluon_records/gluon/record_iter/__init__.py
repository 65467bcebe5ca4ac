"""ImageRecordIter's options, and the files, steps and batches that they lead to."""

from .options import Options, parse_options

__all__ = ["Options", "parse_options"]

"""The stand-in for `mx.io.ImageDetRecordIter`. What it shares is in `record_iter/`."""

from .iterator import ImageDetRecordIter

__all__ = ["ImageDetRecordIter"]

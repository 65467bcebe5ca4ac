"""Stands in for `mx.gluon.data.vision.transforms`."""

from ....transforms import *  # noqa: F403
from ...standing_in import complete as _complete
from ...steps import RandomCrop as RandomCrop  # type: ignore[assignment,unused-ignore]

_complete(globals())

"""Finding a good sample for the place of a bad one."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..base.rng import CounterRNG
from ..base.shell import quoted
from ..base.workers import CALLER
from ..errors import BadRecordError, RecordError, record_name
from ..sources.source import Reading
from . import planning
from .canvases import BadPartner
from .partners import Partners, has_mosaic
from .pipeline import Pipeline
from .samples import make_samples
from .task import Task

_TRIES = 100
_REPLACEMENT_STEP = 1 << 30  # draws that no transform makes


class Replacement(NamedTuple):
    dataset_index: Any
    sample: Any
    errors: list[BadRecordError]  # the bad sample's, and those of any others that were tried


def replacement(
    pipeline: Pipeline, task: Task, position: int, first_error: BadRecordError, *, for_user: bool
) -> Replacement:
    """Return another sample. It is drawn with the bad one's seed, so that a run can be repeated.

    A sample that has only a bad partner in its mosaic stays, and gets other partners.
    """
    seed, allowed = task.seeds[position : position + 1], task.replacements
    errors = [first_error]
    count = len(pipeline if allowed is None else allowed)
    picks = (CounterRNG(seed, _REPLACEMENT_STEP).uniform(_TRIES)[0] * count).astype(np.int64)
    candidates = picks if allowed is None else allowed[picks]
    index = task.indices[position : position + 1]
    choice = Partners(pipeline, allowed) if has_mosaic(pipeline) else None
    for attempt in range(_TRIES):
        if not isinstance(errors[-1], BadPartner):
            index = candidates[attempt : attempt + 1]
        partners = choice.of(index, seed, attempt + 1) if choice else None
        batch = planning.read(pipeline, index, seed, Reading(), partners=partners)
        planning.plan(batch)
        samples = make_samples(batch, np.empty, CALLER, for_user=for_user)
        if not samples.errors:
            return Replacement(index[0], samples.whole()[0], errors)
        errors += samples.errors.values()
    raise RecordError(
        f"{first_error}\nNone of {_TRIES} other samples could be read in its place, so there "
        f"is too much damage to skip. {damage_advice(first_error)}",
        *(first_error.path, first_error.key, first_error.offset),
    )


def damage_advice(error: RecordError) -> str:
    """`verify` reads record files, and not the image files of a folder."""
    if str(error).startswith(record_name(error)):
        return f"List the damage with: gluon-records verify {quoted(str(error.path))}"
    return (
        "Replace or remove the bad files. The loader's .skipped lists those that it has replaced."
    )

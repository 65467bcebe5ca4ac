"""The steps that decoding has left over, and the user's functions, on one sample."""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import Any, Callable

import numpy as np

from ..base.frameworks import Framework, framework_of
from ..base.types import Array
from ..transforms.alignment import image_size, is_target_of, left_behind, movers
from ..transforms.arrays import ImageInProgress, run_builtins
from ..transforms.foreign.forms import Form
from ..transforms.foreign.handover import as_tv_tensor, handover_after
from ..transforms.program import STAY, Program, step_name
from ..transforms.targets import lacking_fill
from .boxes import Boxes
from .pipeline import Pipeline
from .rendering import PlannedImages
from .stage_list import Stage

_TENSOR_FORMS = (Form.DECODED, Form.LEVELS, Form.FLOATS, Form.TYPED)


class SampleRun:
    """Takes one sample through the stages.

    `images` and `targets` are where the sample has just come from, with some steps done.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        program: Program,
        images: PlannedImages | None,
        targets: PlannedImages | None,
    ) -> None:
        self._pipeline, self._images, self._targets = pipeline, images, targets
        self._program, self._target_program = program, program._replace(steps=pipeline.target_steps)
        self._image = ImageInProgress(None, pipeline.framework)
        self._target = ImageInProgress(None, pipeline.framework)

    def finish(self, item: Any, for_user: bool) -> Any:
        """Return the transformed sample. Unless `for_user`, what is ours is left as NumPy."""
        stages, start = self._pipeline.stages_from_source, 0
        for position, stage in enumerate(stages):
            item = tuple(item) if self._pipeline.target and isinstance(item, list) else item
            items = list(item) if isinstance(item, tuple) else [item]
            if stage.whole:
                item = stage.steps[0](*items)
            else:
                self._run_steps(position, stage, items, start)
                is_last = position == len(stages) - 1
                if for_user if is_last else stages[position + 1].whole:
                    self._hand_over(items)
                item = tuple(items) if isinstance(item, tuple) else items[0]
            start, self._images, self._targets = start + len(stage.steps), None, None
        return item

    def _run_steps(self, position: int, stage: Stage, items: list[Any], start: int) -> None:
        """Replace the image in `items`, and its target if it has one."""
        kind, stop = self._pipeline.target, start + len(stage.steps)
        rewind = None
        if kind and len(items) > 1:
            for step in self._pipeline.leaving_behind[position]:
                if is_target_of(items[0], items[1]):  # the user's function may have replaced it
                    raise left_behind(step, kind)
            if kind == "image" and not stage.builtin:
                rewind = _saved_generators(self._pipeline.framework)
            items[1] = self._moved_target(items[0], items[1], start, stop)
        if rewind:
            rewind()
        self._image = self._run(self._image, items[0], self._images, self._program, start, stop)
        items[0] = self._image.value

    def _run(
        self,
        side: ImageInProgress,
        value: Any,
        origin: PlannedImages | None,
        program: Program,
        start: int,
        stop: int,
    ) -> ImageInProgress:
        """Return the image or the target, after those of the steps that were not fused."""
        if origin:
            handover = handover_after(program.steps[: origin.fused], self._pipeline.decoded_form)
            framework, planar = self._pipeline.framework, origin.plan.planar
            side, start = ImageInProgress.decoded(value, framework, planar, handover), origin.fused
        else:
            side.value = value
        return side.run(program, start, stop)

    def _hand_over(self, items: list[Any]) -> None:
        """Give `items` the types that the user's code expects."""
        image, target, kind = self._image, self._target, self._pipeline.target
        has_target = target.is_ours and len(items) > 1
        items[0] = image.given()
        if has_target and kind == "mask":
            items[1] = self._given_mask(in_their_form=not image.is_ours or bool(image.handover))
        elif has_target:
            items[1] = target.given()
            if target.handover in _TENSOR_FORMS:
                items[:2] = [as_tv_tensor("Image", one) for one in items[:2]]
        image.is_ours = target.is_ours = False

    def _given_mask(self, in_their_form: bool) -> Any:
        """In torchvision's form, any channels come first."""
        mask = self._target
        is_hwc = mask.value.ndim == 3 and not (mask.layout and mask.layout.planar)
        mask.handover = Form.DECODED if is_hwc and in_their_form else None
        given = mask.given()
        return given if is_hwc and not in_their_form else as_tv_tensor("Mask", given)

    def _sizes(self, image: Any, target: Any, steps: list[Any]) -> Array:
        if self._images and self._program.sizes is not None:
            return self._program.sizes
        size = image_size(image)
        if self._pipeline.target != "boxes" and movers(steps) and image_size(target) != size:
            raise ValueError(
                f"the image has the size {size} and its target {image_size(target)}, so they "
                "cannot be moved together. Keep them at one size."
            )
        return np.array([size])

    def _moved_target(self, image: Any, value: Any, start: int, stop: int) -> Any:
        kind, steps = self._pipeline.target, self._pipeline.target_steps[start:stop]
        if self._targets is None and all(step is STAY for step in steps):
            return value
        sizes = self._sizes(image, value, steps)
        if kind == "boxes":
            rows = np.asarray(framework_of(value).unwrap(value))
            if rows.ndim != 2 or rows.shape[1] < 4:
                raise ValueError(f"boxes must have the shape (n, 4 or more), not {rows.shape}")
            boxes = Boxes(rows, np.zeros(len(rows), np.int64), np.array(rows.shape[1:]))
            return boxes.moved(self._target_program, sizes, start, stop).rows
        if self._pipeline.coverage_steps:
            self._check_covered(sizes[0].tolist(), start, stop)
        is_decoded = self._targets is not None
        target = self._run(self._target, value, self._targets, self._target_program, start, stop)
        if kind == "mask" and is_decoded and target.value.shape[2] == 1:
            target.value = target.value[..., 0]
        self._target = target
        return target.value

    def _check_covered(self, size: Sequence[int], start: int, stop: int) -> None:
        """Raise if the steps leave a pixel in the mask for which nobody has chosen a value."""
        lacking = lacking_fill(self._pipeline.target_steps[start:stop])
        if not lacking:
            return
        program = self._program._replace(steps=self._pipeline.coverage_steps)
        ones = np.broadcast_to(np.uint8(1), (size[1], size[0], 1))
        if not run_builtins(program, start, stop, ones, planar=False, certain=True)[0].all():
            raise ValueError(
                f"{' or '.join(dict.fromkeys(map(step_name, lacking)))} has brought in pixels from "
                "outside the image, and the mask has no value for them. Open the dataset "
                "with mask_fill=, such as the ignore_index of your loss, which is often 255."
            )


def _saved_generators(framework: Framework) -> Callable[[], None]:
    """A function that rewinds the global generators, so the user's step treats two images alike."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    seed = framework.draw_seed()
    framework.seed(seed)

    def rewind() -> None:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        framework.seed(seed)

    return rewind

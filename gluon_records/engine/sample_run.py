"""The steps that rendering has left over, and the user's functions, on one sample."""

from __future__ import annotations

import random
from collections.abc import Mapping
from itertools import takewhile
from typing import Any, Callable

import numpy as np

from ..base.frameworks import Framework
from ..base.types import Array
from ..fields.field import Field, Movement
from ..fields.images import ImageField, MaskField
from ..fields.objects import ObjectsField
from ..transforms.alignment import image_size, left_behind, movers
from ..transforms.arrays import ImageInProgress
from ..transforms.foreign.handover import handover_after
from ..transforms.program import STAY, KnownBoxes, Program
from .dicts import DictSample, is_dict_sample
from .pipeline import Pipeline
from .rendering import PlannedImages
from .stages import Stage


class SampleRun:
    """Takes one sample through the stages.

    `just_rendered` has, by field, the plans by which its images have just been rendered. Their
    steps are not done again. `stored` has its stored fields by key, if it is to become a dict.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        program: Program,
        just_rendered: Mapping[int, PlannedImages],
        stored: dict[str, Any] | None = None,
    ) -> None:
        self._stored = stored
        self._pipeline, self._program, self._just_rendered = pipeline, program, just_rendered
        self._images: dict[int, ImageInProgress] = {}  # by field

    def finish(self, sample: Any, *, for_user: bool) -> Any:
        """Return the transformed sample. Unless `for_user`, what is ours is left as NumPy."""
        start = 0
        for position, stage in enumerate(self._pipeline.stages_from_source):
            if stage.takes_dict:
                sample = self._call_with_dict(self._program.bound(start), sample)
            elif self._pipeline.naming and is_dict_sample(sample):
                items = self._through(position, sample.image_and_label(), start, for_user=for_user)
                sample = sample.with_image_and_label(items)
            else:
                sample = self._through(position, sample, start, for_user=for_user)
            start += len(stage.steps)
            self._just_rendered = {}  # only the first stage has fused steps
        return sample

    def _through(self, position: int, sample: Any, start: int, *, for_user: bool) -> Any:
        """Return a sample after one stage, whose first step has the number `start`."""
        stages = self._pipeline.stages_from_source
        if self._pipeline.followers and isinstance(sample, list):
            sample = tuple(sample)
        values = list(sample) if isinstance(sample, tuple) else [sample]
        if stages[position].whole:
            return self._call(self._program.bound(start), values)
        self._run_stage(position, stages[position], values, start)
        is_last = position == len(stages) - 1
        goes_to_user = for_user if is_last else stages[position + 1].whole
        if goes_to_user:
            if self._function_may_move_target(position):
                # v2 would take an HWC tensor for CHW, and flip its channels along with the target.
                done = self._program.steps[: start + len(stages[position].steps)]
                self._images[0].keep_form(self._pipeline.decoded_form, done)
            self._hand_over(values)
        return tuple(values) if isinstance(sample, tuple) else values[0]

    def _call_with_dict(self, function: Callable[..., Any], sample: Any) -> Any:
        """Return what the user's function makes of the sample as a dict."""
        naming, framework = self._pipeline.naming, self._pipeline.framework
        assert naming
        if self._stored is not None:
            sample, self._stored = naming.named(sample, self._stored, framework), None
        if not is_dict_sample(sample):  # an earlier function has made something else
            return function(*sample) if isinstance(sample, tuple) else function(sample)
        given = sample.holding(sample)  # the function may change it, and a lazy=False view keeps it
        image, label = naming.image_key, naming.label_key
        boxes = next((one for one in self._pipeline.followers.values() if one.has_boxes), None)
        if boxes and image in given and label in given:
            given[label] = boxes.for_function(given[label], framework, given[image])
        result = function(given)
        if type(result) is not dict and not isinstance(result, DictSample):
            return result
        result = sample.holding(result)
        if boxes and label in result:
            result[label] = boxes.after_function(
                result[label], result.get(image, sample.get(image))
            )
        return result

    def _call(self, function: Callable[..., Any], values: list[Any]) -> Any:
        """Return what the user's function makes of the whole sample."""
        framework, followers = self._pipeline.framework, self._pipeline.followers
        with_boxes = {n: one for n, one in followers.items() if one.has_boxes and n < len(values)}
        if not with_boxes or getattr(function, "leaves_the_image", False):
            return function(*values)
        for number, field in with_boxes.items():
            values[number] = field.for_function(values[number], framework, values[0])
        result = function(*values)
        if type(result) not in (tuple, list):
            return result
        return type(result)(
            with_boxes[number].after_function(value, result[0]) if number in with_boxes else value
            for number, value in enumerate(result)
        )

    def _run_stage(self, position: int, stage: Stage, values: list[Any], start: int) -> None:
        """Replace the image in `values`, and each field that follows it."""
        stop = start + len(stage.steps)
        self._program = self._program._replace(boxes=self._known_boxes(stage, values, start))
        for number, field in self._pipeline.followers.items():
            if number >= len(values):  # the user's function has dropped it
                continue
            for step in self._pipeline.leaving_behind[position][number]:
                if field.has_places(values[number], values[0]):
                    raise left_behind(step, field.name)
            repeats_draws = field.shares_custom_steps and not stage.builtin
            rewind = _saved_generators(self._pipeline.framework) if repeats_draws else None
            values[number] = self._followed(number, field, values, start, stop)
            if rewind:
                rewind()
        values[0] = self._run_image(0, values[0], self._program, start, stop).value

    def _known_boxes(self, stage: Stage, values: list[Any], start: int) -> KnownBoxes | None:
        """Return the boxes before a stage, if its steps look at them and they are still there."""
        number = self._pipeline.boxes_field
        if number is None or number >= len(values) or number not in stage.twins:
            return None
        field, sizes = self._pipeline.fields[number], self._sizes(values[0])
        return KnownBoxes(field.tracks(field.column_of(values[number], sizes[0]), sizes), start, {})

    def _followed(self, number: int, field: Field, values: list[Any], start: int, stop: int) -> Any:
        """Return the value of a field after its own twins of those steps."""
        image, value = values[0], values[number]
        program = self._program._replace(steps=self._pipeline.steps_by_field[number])
        steps, is_just_rendered = program.steps[start:stop], number in self._just_rendered
        if not is_just_rendered and all(step is STAY for step in steps):
            return value
        movement = Movement(program, self._sizes(image), start, stop)
        if not isinstance(field, ImageField):
            column = field.column_of(value, movement.sizes[0])
            return field.value_at(field.moved(column, movement), 0)
        if not is_just_rendered and movers(steps):
            _check_one_size(image, value)
        field.check_movement(movement)
        own = self._run_image(number, value, program, start, stop)
        if is_just_rendered:
            own.value = field.after_decoding(own.value)
        return own.value

    def _sizes(self, image: Any) -> Array:
        """Return the size that the image had before this stage."""
        if self._just_rendered and self._program.sizes is not None:
            return self._program.sizes
        return np.array([image_size(image)])

    def _run_image(
        self, number: int, value: Any, program: Program, start: int, stop: int
    ) -> ImageInProgress:
        """Return a field's image after those of the steps that were not fused."""
        framework = self._pipeline.framework
        if planned := self._just_rendered.get(number):
            start = planned.fused
            handover = handover_after(program.steps[:start], self._pipeline.decoded_form)
            image = ImageInProgress.decoded(value, framework, planned.plan.planar, handover)
        else:
            image = self._images.get(number) or ImageInProgress(value, framework)
            image.value = value
        self._images[number] = image
        return image.run(program, start, stop)

    def _function_may_move_target(self, position: int) -> bool:
        """Whether a function that may move the image and its objects or mask follows that stage."""
        followers = self._pipeline.followers.values()
        if not any(isinstance(one, (ObjectsField, MaskField)) for one in followers):
            return False
        later = self._pipeline.stages_from_source[position + 1 :]
        functions = [stage.steps[0] for stage in takewhile(lambda stage: stage.whole, later)]
        return not all(getattr(one, "leaves_the_image", False) for one in functions)

    def _hand_over(self, values: list[Any]) -> None:
        """Give the images in `values` the types that the user's code expects."""
        image = self._images[0]
        values[0] = image.given()
        for number, own in self._images.items():
            if 0 < number < len(values) and own.is_ours:
                field = self._pipeline.image_fields[number]
                values[number] = field.handed_over(own, image)
                values[0] = field.image_beside(own, values[0])
        for number, follower in self._pipeline.followers.items():
            if number < len(values):
                values[number] = follower.for_user(values[number], self._pipeline.framework)
        for own in self._images.values():
            own.is_ours = False


def _check_one_size(image: Any, target: Any) -> None:
    if image_size(target) != image_size(image):
        raise ValueError(
            f"the image has the size {image_size(image)} and its target {image_size(target)}, so "
            "they cannot be moved together. Keep them at one size."
        )


def _saved_generators(framework: Framework) -> Callable[[], None]:
    """Return what rewinds the global generators, so the user's step treats two images alike."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    seed = framework.draw_seed()
    framework.seed(seed)

    def rewind() -> None:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        framework.seed(seed)

    return rewind

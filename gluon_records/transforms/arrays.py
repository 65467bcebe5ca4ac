"""Running steps on an image that is already an array."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, Callable, NamedTuple

import numpy as np

from ..base.frameworks import Framework, framework_of
from ..base.types import Array, Views
from ..errors import annotate
from ..images.backends import opencv
from ..images.plan import CannotPlan, RenderPlan
from ..images.renderer import render_pixels
from .foreign.forms import Form, is_pillow
from .foreign.handover import Handover, handed_over, handover_after
from .fusion import edited
from .program import (
    Program,
    StepContext,
    Transform,
    Wrapper,
    inherits_call,
    is_builtin,
    is_untranslated,
    leaves,
    step_name,
    traits,
)

_LEVELS_TOO_LATE = "{} works in levels from 0 to 255: put it before ToTensor."
_NO_PILLOW = (
    "{} was given an HWC array of uint8. If it needs a Pillow image, put torchvision's "
    "ToPILImage() first, in one Compose with it."
)


def check_order(steps: Sequence[Any], scaled: bool = False) -> None:
    for step in steps:
        if scaled and traits(step)._needs_levels:
            raise ValueError(_LEVELS_TOO_LATE.format(step_name(step)))
        if isinstance(step, Transform):
            check_order(step._nested() or (), scaled)
        scaled = is_builtin(step) and (scaled or step._scales_levels)


def _for_each_image(program: Program, framework: Framework, count: int) -> list[Program]:
    """The program for each image of a 4-D batch. Only in Gluon do their draws differ."""
    is_gluon = framework.name == "mxnet"
    return [program._replace(image=number if is_gluon else 0) for number in range(count)]


class _Pending(NamedTuple):
    """An HWC view of an image, and the pass that it is waiting for."""

    pixels: Array
    plan: RenderPlan
    edited: bool = False

    @classmethod
    def of(cls, image: Array, planar: bool) -> _Pending:
        pixels = image.transpose(1, 2, 0) if planar else image
        return cls(pixels, RenderPlan.of_one(*pixels.shape[1::-1], planar))

    def rendered(self) -> Array:
        return render_pixels(self.pixels, self.plan)

    def apply(self, step: Transform, context: StepContext) -> _Pending:
        scaled = not self.edited and self.plan.planar and self.pixels.dtype.kind == "f"
        if scaled and step._needs_levels:
            raise ValueError(_LEVELS_TOO_LATE.format(step_name(step)))
        try:
            return _Pending(self.pixels, edited(self.plan, step, context), True)
        except CannotPlan:
            if not self.edited:
                raise
        return _Pending.of(self.rendered(), self.plan.planar).apply(step, context)

    def choose(self, choices: Array, changes: Sequence[Callable[[_Pending], _Pending]]) -> _Pending:
        return changes[choices[0]](self) if choices[0] < len(changes) else self


class _Attached(NamedTuple):
    """A framework's image or batch that has to keep its device or its gradient."""

    value: Any
    planar: bool

    def apply(self, step: Transform, context: StepContext) -> _Attached:
        framework, shape = framework_of(self.value), tuple(self.value.shape)
        size = shape[:-3:-1] if self.planar else shape[-2:-4:-1]
        plan = RenderPlan.identity(np.array([size], np.int64), self.planar)
        plan = step._edit_plan(plan, context.rng())
        if (result := framework.render(self.value, self.planar, plan)) is not None:
            return _Attached(result, plan.planar)
        if framework.has_gradient(self.value):
            raise ValueError(
                f"{step_name(step)} would cut this tensor off from its gradient. Use the "
                "framework's own operation here, or detach the tensor first."
            )
        images = framework.unwrap(self.value).reshape(-1, *shape[-3:])
        results = [
            own.run(_Pending.of(one, self.planar), context.number, context.number + 1).rendered()
            for own, one in zip(_for_each_image(context.program, framework, len(images)), images)
        ]
        array = np.stack(results).reshape(*shape[:-3], *results[0].shape)
        return _Attached(framework.wrap_beside(array, self.value), plan.planar)

    def choose(self, choices: Array, changes: Sequence[Callable[[Any], Any]]) -> _Attached:
        return changes[choices[0]](self) if choices[0] < len(changes) else self


def _looks_planar(image: Any, steps: Sequence[Transform], last_known: bool | None) -> bool:
    """The user's code may have changed the layout, so the shape has the first word."""
    first, _, last = image.shape[-3:]
    few = opencv.MOST_CHANNELS
    if any(step._sets_layout for step in steps):
        # They take HWC, but PyTorch's code has images as CHW.
        may_be_planar = framework_of(image).follows_torchvision and first < last
        return may_be_planar and (first <= few < last or bool(last_known))
    if first != last and ((first <= few) != (last <= few) or "float" in str(image.dtype)):
        return first < last
    return steps[0]._prefers_planar if last_known is None else last_known


def run_builtins(
    program: Program,
    start: int,
    stop: int,
    image: Any,
    planar: bool | None = None,
    certain: bool = False,
) -> tuple[Any, bool]:
    """A new image, and whether it is CHW. Unless `certain`, `planar` only settles a doubt.

    It is NumPy's, unless `image` has to keep its device or its gradient.
    """
    if is_pillow(image):
        image, planar, certain = np.atleast_3d(np.asarray(image)), False, True
    framework, steps = framework_of(image), program.steps[start:stop]
    given = image
    if isinstance(image, Views):
        raise ValueError(
            f"{step_name(steps[0])} takes one image, but your own code stands between it and "
            "MultiView. Put it straight after MultiView, in one Compose, or into each view."
        )
    attached = framework.is_attached(image)
    # Rendering makes a new array, so the framework's own memory will do, where it can be borrowed.
    image = image if attached else np.asarray(framework.borrow(image))
    numeric = attached or image.dtype.kind in "biuf"
    if image.ndim not in (2, 3, 4) or not numeric or 0 in image.shape:
        raise ValueError(
            f"{step_name(steps[0])} needs an image (HW, HWC or CHW) or a batch of them, not "
            f"{image.dtype} of shape {image.shape}. Check what the step before it returns."
        )
    if image.ndim == 4 and not attached:
        each = zip(_for_each_image(program, framework, len(image)), image)
        results = [run_builtins(own, start, stop, one, planar, certain) for own, one in each]
        return np.stack([result for result, _ in results]), results[0][1]
    if image.ndim == 2:
        result, planar = run_builtins(program, start, stop, image[..., None], False, True)
        return result if any(step._sets_layout for step in steps) else result[..., 0], planar
    planar = bool(planar) if certain else _looks_planar(given, steps, planar)
    if attached:
        return program.run(_Attached(image, planar), start, stop)
    if len(steps) == 1:
        result = steps[0]._without_plan(image, planar, StepContext(program, start))
        if result is not None:
            return result, planar
    pending = program.run(_Pending.of(image, planar), start, stop)
    return pending.rendered(), pending.plan.planar


class Layout(NamedTuple):
    """An image that the user's code returns in the same shape has kept its layout too."""

    planar: bool
    shape: tuple[int, ...] | None = None

    def fits(self, image: Any) -> bool:
        return self.shape is not None and tuple(getattr(image, "shape", ())) == self.shape


class ImageInProgress:
    """Keeps an image as NumPy between built-in steps, and converts it only for the user's."""

    def __init__(self, value: Any, framework: Framework, layout: Layout | None = None) -> None:
        """`value` is from the user's code, and `layout` is how that code got it."""
        self.value, self._framework, self.layout = value, framework, layout
        self.is_ours = False  # whether `value` is what decoding or built-in steps have made
        self.handover: Handover = None

    @classmethod
    def decoded(
        cls, pixels: Any, framework: Framework, planar: bool, handover: Handover
    ) -> ImageInProgress:
        """One that has just been decoded, with its fused steps done."""
        shape = None if isinstance(pixels, Views) else tuple(pixels.shape)
        image = cls(pixels, framework, Layout(planar, shape))
        image.is_ours, image.handover = True, handover
        return image

    def keep_form(self, decoded: Form | None, steps: Sequence[Any]) -> None:
        """Have it `given` in its `decoded` form, unless one of its `steps` has chosen another."""
        is_hwc = self.is_ours and self.layout and not self.layout.planar
        if not is_hwc or self.handover is not None or not isinstance(self.value, np.ndarray):
            return
        if any(one._sets_layout or one._converts_values for one in map(traits, leaves(steps))):
            return
        fits_pillow = self.value.dtype == np.uint8 and self.value.shape[2:] in [(1,), (3,)]
        if fits_pillow or decoded is not Form.PILLOW:
            self.handover = decoded

    def given(self) -> Any:
        """The image as the user's code should get it."""
        if not self.is_ours:
            return self.value
        image = handed_over(self.value, self.handover, self._framework)
        if self.handover is Form.DECODED and self._framework.follows_torchvision:
            self.layout = Layout(True, tuple(image.shape))
        return image

    def _run_builtins(self, program: Program, start: int, stop: int) -> None:
        steps, planar = program.steps[start:stop], self.layout.planar if self.layout else None
        certain = self.layout is not None and self.layout.fits(self.value)
        takes_hwc = not (self.is_ours or self._framework.follows_torchvision)
        if certain and takes_hwc and any(step._sets_layout for step in steps):
            certain = not planar  # ToTensor takes what the user's code gives it for HWC
        self.value, planar = run_builtins(program, start, stop, self.value, planar, certain)
        self.layout, self.is_ours = Layout(planar, tuple(self.value.shape)), True
        self.handover = handover_after(steps, None)

    def run_views(self, programs: list[Program]) -> ImageInProgress:
        views = []
        for program in programs:
            view = copy.copy(self)
            if not program.end_of_builtins(0, len(program.steps)):  # it may write into the image
                view.value = copy.deepcopy(self.value)
            views.append(view.run(program, 0, len(program.steps)))
        self.is_ours = all(view.is_ours for view in views)
        self.handover = tuple(view.handover for view in views)
        self.value = Views(view.value if self.is_ours else view.given() for view in views)
        return self

    def _call(self, step: Any) -> None:
        if isinstance(step, Wrapper) and step.takes_arrays:
            self.handover = None
        image = self.given()
        is_hwc = self.is_ours and self.layout and not self.layout.planar
        may_want_pillow = is_hwc and "uint8" in str(getattr(image, "dtype", None))
        try:
            self.value, self.is_ours = step(image), False
        except (AttributeError, TypeError) as error:
            if may_want_pillow and not is_untranslated(step):
                annotate(error, _NO_PILLOW.format(step_name(step)))
            raise

    def run(self, program: Program, start: int, stop: int) -> ImageInProgress:
        while start < stop:
            end, step = program.end_of_builtins(start, stop), program.steps[start]
            if end > start:
                self._run_builtins(program, start, end)
            elif inherits_call(step) and step._makes_views:
                self.run_views(step._views(StepContext(program, start)))
            else:
                self._call(program.bound(start))
            start = max(end, start + 1)
        return self

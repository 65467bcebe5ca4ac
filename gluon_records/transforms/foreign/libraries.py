"""Recognising the steps of torchvision, timm and Gluon, without importing any of them."""

from __future__ import annotations

import re
import sys
from typing import Any

TORCHVISION, TIMM = "torchvision.transforms.", "timm.data."
_GLUONCV = "gluoncv.data.transforms.presets."
_SEQUENTIAL = "torch.nn.modules.container.Sequential"
_FRAMEWORKS = ("mxnet.", "timm.", "torch.", "torchvision.")

_GEOMETRY = re.compile(
    r"(mxnet|timm|torchvision)\..*"
    r"(Flip|Rotat|Crop|Resize|Affine|Perspective|Elastic|Aug|Zoom|Pad|ScaleJitter|ShortestSize"
    r"|ImageClassification|SemanticSegmentation)"
)
_RESCALING = {"Resize", "RandomResize", "RandomShortestSize", "ScaleJitter", "ResizeKeepRatio"}
# The classes that torchvision's reference scripts define, with their attributes.
_REFERENCE_STEPS = {
    "PadIfSmaller": {"size", "fill"},
    "FixedSizeCrop": {"crop_height", "crop_width", "fill", "padding_mode"},
}
_CONTAINERS = {
    *("Compose", "HybridCompose", "Sequential", "HybridSequential", "ModuleList"),
    *("RandomApply", "HybridRandomApply", "RandomChoice", "RandomOrder"),
}
_PIXELWISE = {
    *("ToTensor", "PILToTensor", "ToImage", "ToPILImage", "ToPureTensor", "ToNumpy", "Identity"),
    *("MaybeToTensor", "MaybePILToTensor", "Cast", "ToDtype", "ConvertImageDtype", "Normalize"),
    *("ColorJitter", "RandomColorJitter", "RandomPhotometricDistort", "RandomChannelPermutation"),
    *("RandomBrightness", "RandomContrast", "RandomSaturation", "RandomHue", "RandomLighting"),
    *("Grayscale", "RandomGrayscale", "RandomGray", "RGB", "RandomInvert", "RandomPosterize"),
    *("RandomSolarize", "RandomAdjustSharpness", "RandomAutocontrast", "RandomEqualize"),
    *("GaussianBlur", "GaussianNoise", "JPEG", "RandomErasing"),
}


def _full_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"


def library_of(kind: type) -> str | None:
    """`TORCHVISION` or `TIMM`, if that library defines the class."""
    return next((name for name in (TORCHVISION, TIMM) if kind.__module__.startswith(name)), None)


def library_class(step: Any) -> type:
    """The class of torchvision or timm that the step is, or derives from; else `object`."""
    return next((kind for kind in type(step).__mro__ if library_of(kind)), object)


def class_name(step: Any) -> str:
    """The name of its `library_class`, or "" for the user's own code."""
    kind = library_class(step)
    return "" if kind is object else kind.__name__


def is_v2(step: Any) -> bool:
    return ".v2." in library_class(step).__module__


def is_v2_compose(step: Any) -> bool:
    return is_v2(step) and sequence_parts(step) is not None


def has_own_forward(step: Any) -> bool:
    """Whether it derives from a v2 step, but takes its sample apart by itself."""
    return is_v2(step) and not type(step).forward.__module__.startswith(TORCHVISION)


def reference_name(step: Any) -> str:
    """The name of its class if it looks like a step of torchvision's reference scripts, or ""."""
    name = type(step).__name__
    if name not in _REFERENCE_STEPS or "torchvision.tv_tensors" not in sys.modules:
        return ""
    settings = {one for one in getattr(step, "__dict__", ()) if not one.startswith("_")}
    return name if settings - {"training"} == _REFERENCE_STEPS[name] else ""


def is_library_object(value: Any) -> bool:
    """Whether its very class is one whose settings a translation may have read."""
    module = type(value).__module__
    is_theirs = module.startswith((TORCHVISION, TIMM, _GLUONCV, "torch.nn.modules.container"))
    is_theirs = is_theirs or bool(reference_name(value))
    return is_theirs and hasattr(value, "__dict__") and callable(value)


def sequence_parts(step: Any) -> list[Any] | None:
    """The steps of a foreign `Compose` or `Sequential`, or None for any other step."""
    kind = type(step)
    if library_of(kind) and kind.__name__ == "Compose":
        return list(step.transforms)
    return list(step) if _full_name(kind) == _SEQUENTIAL else None


def steps_inside(step: Any) -> list[Any]:
    """What one of Gluon's or torchvision's containers holds, or a subclass of one."""
    if not any(kind.__module__.startswith(_FRAMEWORKS) for kind in type(step).__mro__):
        return []
    held = getattr(step, "_children", None) or getattr(step, "_modules", None) or {}
    listed = getattr(step, "transforms", ())
    return [*held.values(), *(listed if isinstance(listed, (list, tuple)) else ())]


def _stock_name(step: Any) -> str:
    """The name of its class, if a framework defines it. A subclass may do anything."""
    return type(step).__name__ if type(step).__module__.startswith(_FRAMEWORKS) else ""


def is_geometric(step: Any) -> bool:
    return any(_GEOMETRY.match(_full_name(kind)) for kind in type(step).__mro__)


def only_rescales(step: Any) -> bool:
    return _stock_name(step) in _RESCALING


def is_container(step: Any) -> bool:
    return _stock_name(step) in _CONTAINERS


def is_pixelwise(step: Any) -> bool:
    return _stock_name(step) in _PIXELWISE

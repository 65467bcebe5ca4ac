"""The report's parts, in their order. Their seconds add up to less than ten minutes."""

from __future__ import annotations

from collections.abc import Sequence

from .part import Part, Section, Settings

OPTIONAL = ["build", "tests", "pixels", "feeding", "cores"]

# The build needs a large share, since no earlier part can leave it any time.
_BUILD = Part("The build", "machine.build", 150)
_PACKAGES = Part("The packages", "machine.packages", 5)
_LIBRARY = Part("The library", "machine.library", 15)
_DEVICE = Part("The device", "machine.device", 30)
_DATA = Part("The images", "data.pack", 15, (_LIBRARY,))
_TESTS = Part("The CUDA tests", "cuda_tests.run", 80, (_LIBRARY, _DEVICE))
_PIXELS = Part("The device's pixels", "pixels.compare", 30, (_DATA, _DEVICE))
_FEEDING = [
    Part("ResNet-50 alone", "feeding.model_alone", 35, (_DEVICE,)),
    Part("Feeding from the CPU", "feeding.from_cpu", 35, (_DATA, _DEVICE)),
    Part("Feeding with pinning", "feeding.pinned", 35, (_DATA, _DEVICE)),
    Part("Feeding with decode='device'", "feeding.decoded_on_device", 35, (_DATA, _DEVICE)),
    Part("Feeding by DALI", "feeding.by_dali", 40, (_DATA, _DEVICE)),
]
_CORES = Part("The cores", "cores.measure", 45, (_DATA,))

_PIXELS_PREAMBLE = """\
By how many levels `decode="device"` differs from the CPU's decoder.

| JPEGs | Mean | 99th percentile | Most | Remark |
|---|---|---|---|---|"""
_FEEDING_PREAMBLE = """\
A random-resized crop to 224 x 224, flipped and normalised to float32, on '{device}' in batches of
{batch_size}. The model has random weights, and trains channels-last, on a GPU in mixed precision.
Each figure is of one run of {seconds:g} seconds.

| Loader | Loading alone, images/s | Cores busy | Training, images/s | Cores busy |
|---|---|---|---|---|"""
_CORES_PREAMBLE = """\
The NumPy loader's crop in batches of {batch_size}, confined to some cores, with a worker for each.
A physical core's second thread is used only when all cores are.

| Cores | images/s | Share of linear speed | CPU µs an image |
|---|---|---|---|"""


def sections(settings: Settings, only: Sequence[str]) -> list[Section]:
    """The one on the machine, and those of `OPTIONAL` that `only` names."""
    build = [_BUILD] if "build" in only else []
    machine = Section("The machine", [*build, _PACKAGES, _LIBRARY, _DEVICE, _DATA])
    values = settings._asdict()
    others = {
        "tests": Section("Tests", [_TESTS]),
        "pixels": Section("Pixels", [_PIXELS], _PIXELS_PREAMBLE),
        "feeding": Section("Feeding a ResNet-50", _FEEDING, _FEEDING_PREAMBLE.format(**values)),
        "cores": Section("Cores", [_CORES], _CORES_PREAMBLE.format(**values)),
    }
    return [machine, *(section for name, section in others.items() if name in only)]

"""Mixup and CutMix, which a DataLoader applies to whole batches."""

from __future__ import annotations

import copy
import random

import numpy as np

from ..base.rng import CounterRNG
from ..base.types import Array, whole_number
from ..images.mixing import Mix
from .arguments import number, probability
from .assignable import Assignable

_STEP = (1 << 30) + 1  # draws that no transform makes


class Mixup(Assignable):
    """Mix each batch with itself in reverse, as timm does. Give it to a DataLoader as `mix`.

    One draw holds for a whole batch, and the middle sample of an odd one stays unmixed. The
    labels, which must be class numbers, become float32 of (samples, num_classes).

    The arguments are attributes, and what you assign to one holds from the loader's next epoch.

    Args:
        num_classes: How many classes there are.
        mixup_alpha: For blending, the share that an image keeps is Beta(alpha, alpha). 0 is off.
        cutmix_alpha: The same for swapping a box, by area. 0 is off.
        prob: The probability that a batch is mixed.
        switch_prob: The probability of a box, if both kinds are on.
        label_smoothing: The share of each label that is spread over all classes.
    """

    _is_enabled = True

    def __init__(
        self,
        num_classes: int,
        mixup_alpha: float = 1,
        cutmix_alpha: float = 0,
        prob: float = 1,
        switch_prob: float = 0.5,
        label_smoothing: float = 0,
    ) -> None:
        self._num_classes = whole_number("num_classes", num_classes, 1)
        self._mixup_alpha = number("mixup_alpha", mixup_alpha, 0, 1e6)
        self._cutmix_alpha = number("cutmix_alpha", cutmix_alpha, 0, 1e6)
        self._prob = probability("prob", prob)
        self._switch_prob = probability("switch_prob", switch_prob)
        self._label_smoothing = probability("label_smoothing", label_smoothing)
        if prob and not (mixup_alpha or cutmix_alpha):
            raise ValueError("mixup_alpha or cutmix_alpha must be above 0, or else prob 0")

    def __repr__(self) -> str:
        return f"Mixup({', '.join(f'{name}={value}' for name, value in self._arguments.items())})"

    @property
    def mixup_enabled(self) -> bool:
        """As in timm, False leaves the images unmixed. The labels stay dense and smoothed."""
        return self._is_enabled

    @mixup_enabled.setter
    def mixup_enabled(self, is_enabled: bool) -> None:
        self._is_enabled = bool(is_enabled)

    @property
    def mix_prob(self) -> float:
        """timm's name for `prob`."""
        return self._prob

    @mix_prob.setter
    def mix_prob(self, prob: float) -> None:
        self._reconstruct("prob", prob)

    def _frozen(self) -> Mixup:
        """A copy as it is now, which no later assignment reaches."""
        return copy.copy(self)

    @property
    def _blends(self) -> bool:
        always_cuts = self._cutmix_alpha and self._switch_prob == 1
        return bool(self._prob and self._mixup_alpha and not always_cuts)

    def _draw(self, seeds: Array) -> Mix | None:
        """For the batch whose samples have these seeds."""
        whether, kind, x, y, seed = CounterRNG(seeds[:1], _STEP).uniform(5)[0].tolist()
        if whether >= self._prob or not self._is_enabled:
            return None
        cuts = self._cutmix_alpha and (kind < self._switch_prob or not self._mixup_alpha)
        alpha = self._cutmix_alpha if cuts else self._mixup_alpha
        share = random.Random(int(seed * 2**53)).betavariate(alpha, alpha)
        return Mix(share, (x, y) if cuts else None)

    def _targets(self, classes: Array, share: float) -> Array:
        rows, smoothing = np.arange(len(classes)), self._label_smoothing
        targets = np.full((len(rows), self._num_classes), smoothing / self._num_classes, np.float32)
        targets[rows, classes] += (1 - smoothing) * share
        targets[rows, classes[::-1]] += (1 - smoothing) * (1 - share)
        return targets

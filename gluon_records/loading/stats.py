"""Where a loader's time goes, and what to do about it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any

from .. import native
from ..base.cores import default_workers
from ..engine.batch import Batch
from ..engine.pipeline import Pipeline
from ..images.progressive import Census, finding
from ..sources.cached_images import HITS, LOOKUPS
from ..sources.images import ImageSource
from ..transforms.program import is_builtin, is_untranslated, step_name
from .batch_transform import STAGE as _BATCH_TRANSFORM
from .census import census_of

_STAGES = ("reading", "decoding", "transforms", "collation", "sampler")
_WORTH_ACTING_ON, _FULLY_BUSY = 0.1, 0.75
_MOSTLY_CACHED = 0.5
_WELL_MERGED = 4  # records in a request
_REMEDIES = {
    "decoding": "Pack the images smaller (pack --resize), keep interpolation=1, or add cores.",
    "transforms": "Use built-in steps where you can, and crop before your own code runs.",
    "collation": "Make the samples smaller, or leave out batchify_fn.",
    "sampler": "It runs in the training loop's own thread: have it work out its order beforehand.",
    _BATCH_TRANSFORM: "It runs on one thread: move work on single samples to dataset.transform.",
}
_SLOW_DISK = (
    "Storage is the limit: the disk or share answers slowly, though many reads are in flight. Copy "
    "the files to a faster disk, or pack them smaller with --resize."
)
LOCAL_READING = "Put the files on a faster or local disk, or pack them smaller with --resize."
FOREIGN_READING = "That is the dataset's own __getitem__: profile it, or use built-in steps."


@dataclass(frozen=True)
class Stats:
    """How fast a DataLoader has run, and where its time went. Print it for advice.

    The figures cover the loader's life, without the time between epochs.

    Attributes:
        images: The number of samples that were delivered.
        images_per_second: The rate at which the training loop took them.
        waiting: The share of the loop's time that went on waiting for batches, from 0 to 1.
        seconds: All workers' time in "reading", "decoding" (with the fused steps), other
            "transforms" and "collation", and the loop's own time in the "sampler". With a
            "batch_transform", its time is there too.
        fused: The names of the steps that ran as part of decoding.
        unfused: The names of the steps that ran after it.
        workers: The number of threads or processes.
        cache_hits: The share of the images that came from `dataset.cache()`, from 0 to 1, or None
            if none was looked for there.
    """

    images: int
    images_per_second: float
    waiting: float
    seconds: dict[str, float]
    fused: tuple[str, ...]
    unfused: tuple[str, ...]
    workers: int
    _reading_advice: str = field(repr=False)
    _has_slow_storage: bool = field(default=False, repr=False)
    cache_hits: float | None = None
    _cache_use: str = field(default="", repr=False)
    _baseline_advice: str = field(default="", repr=False)

    @property
    def limit(self) -> str:
        """The stage that took the most `seconds`, or "training loop" if that hardly waited.

        It is also "reading" where slow storage has left the workers idle, and "batch_transform"
        where the one thread that runs that is hardly ever idle.
        """
        busiest = "reading" if self._starved else max(self.seconds, key=self.seconds.__getitem__)
        transforming = self.seconds.get(_BATCH_TRANSFORM, 0) * self.images_per_second
        if transforming > _FULLY_BUSY * self.images:
            busiest = _BATCH_TRANSFORM
        return busiest if self.waiting >= _WORTH_ACTING_ON else "training loop"

    @property
    def _starved(self) -> bool:
        """One thread waits for all the reads in flight, so its seconds understate them."""
        if not (self._has_slow_storage and self.images):
            return False
        elapsed, reading = self.images / self.images_per_second, self.seconds["reading"]
        busy = (sum(self.seconds.values()) - reading) / (elapsed * max(self.workers, 1))
        return busy < _FULLY_BUSY and reading > self.waiting * elapsed / 2

    def _advice(self) -> str:
        if self.limit == _BATCH_TRANSFORM:
            return _REMEDIES[self.limit]
        if self.limit not in _STAGES:
            return "A faster loader would gain little."
        advice = _REMEDIES.get(self.limit, self._reading_advice)
        if self.limit == "decoding" and not native.core:
            advice = "Install the native decoder: this is running on OpenCV."
        elif self._baseline_advice:
            advice = f"{self._baseline_advice} {advice}"
        if self.workers < default_workers() and self.limit != "sampler":
            advice += f" Raise num_workers from {self.workers} to {default_workers()}."
        return advice

    def __str__(self) -> str:
        if not self.images:
            return "No batch has been delivered yet."
        total = sum(self.seconds.values())
        shares = (f"{kind} {spent / total:.0%}" for kind, spent in self.seconds.items())
        cache = f"The cache had {self.cache_hits or 0:.0%} of the images. {self._cache_use}\n"
        return (
            f"{self.images:,} images at {self.images_per_second:,.0f} images/s; the loop waited "
            f"{self.waiting:.0%} of its time.\n"
            f"Work: {', '.join(shares)} ({total / self.images * 1e3:.2f} ms an image).\n"
            f"Fused into decoding: {', '.join(self.fused) or 'nothing'}. "
            f"Not fused: {', '.join(self.unfused) or 'nothing'}.\n"
            f"{cache * bool(self._cache_use)}The limit is the {self.limit}. {self._advice()}"
        )


def _name(step: Any) -> str:
    whose = "not translated" if is_untranslated(step) else "yours"
    return step_name(step) if is_builtin(step) else f"{step_name(step)} ({whose})"


def _reading_advice(pipeline: Pipeline, workers: int) -> str:
    if not pipeline.stored_sources():
        return FOREIGN_READING
    storage = pipeline.stored_sources()[0].container.storage
    if not storage.is_remote:
        if storage.is_slow:
            return _SLOW_DISK
        return LOCAL_READING
    changes = [
        "raise cache_size until all of it fits" if storage.has_cache else "give it a cache_dir",
        *["shuffle with sampler=samplers.BlockShuffle(), whose reads are large"]
        * (storage.fetcher.ranges_a_request < _WELL_MERGED),
        *["read on threads (thread_pool=True, num_workers above 0), which fetch ahead"]
        * (not workers or not pipeline.builtin),
        "pack the images smaller with --resize",
    ]
    return (
        f"Storage is the limit: the dataset waits for its server. You can {'; or '.join(changes)}."
    )


def _cache_use(pipeline: Pipeline) -> str:
    parts = [
        stored.cached for stored in pipeline.stored_sources() if isinstance(stored, ImageSource)
    ]
    caches = {part.cache for part in parts if part}
    used, limit = sum(one.used_bytes for one in caches), sum(one.max_bytes for one in caches)
    return f"It uses {used:,} of its {limit:,} bytes." if caches else ""


def _baseline_advice(census: Census) -> str:
    if not census.transcoding_pays:
        return ""
    found = finding(census.progressive, census.images, "sampled images")
    return f"{found} pack --baseline transcodes those without loss."


class Meter:
    _census: Census | None = None  # taken when it is first needed

    def __init__(self) -> None:
        self._images, self._waited, self._elapsed = 0, 0.0, 0.0
        self._totals = dict.fromkeys((*_STAGES, HITS, LOOKUPS), 0.0)
        self._fused: int | None = None
        self._handed_over: float | None = None

    def pause(self) -> None:
        self._handed_over = None

    def note(self, asked: float, made: Batch | None, sampling: float) -> None:
        """The loop asked for a batch at that time, and gets `made` now."""
        now = perf_counter()
        self._waited += now - asked
        self._elapsed += now - (self._handed_over or asked)
        self._handed_over = now if made else None
        if made:
            self._images += len(made.indices)
            self._fused = made.fused if self._fused is None else min(self._fused, made.fused)
            self._totals["sampler"] += sampling
            for kind, spent in made.seconds.items():
                self._totals[kind] = self._totals.get(kind, 0.0) + spent

    def stats(self, whole: Pipeline, workers: int) -> Stats:
        pipeline, totals = whole.described(), self._totals
        names = tuple(map(_name, pipeline.steps))
        fused, elapsed = self._fused or 0, self._elapsed or 1
        seconds = {
            stage: totals[stage] for stage in (*_STAGES, _BATCH_TRANSFORM) if stage in totals
        }
        stats = Stats(
            *(self._images, self._images / elapsed, self._waited / elapsed, seconds),
            *(names[:fused], names[fused:], workers, _reading_advice(pipeline, workers)),
            any(stored.container.storage.is_slow for stored in pipeline.stored_sources()),
            totals[HITS] / totals[LOOKUPS] if totals[LOOKUPS] else None,
            _cache_use(whole),
        )
        is_mostly_cached = (stats.cache_hits or 0) >= _MOSTLY_CACHED
        if stats.limit != "decoding" or is_mostly_cached or not native.core:
            return stats
        self._census = self._census or census_of(whole)
        return replace(stats, _baseline_advice=_baseline_advice(self._census))

"""A loader's arguments as attributes: an assignment takes effect, or is an error."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, ClassVar

from ..base.cluster import current_shard
from ..base.frameworks import Framework
from ..base.types import one_of, whole_number
from ..engine.mixing import check_mixable
from ..engine.ragged import ragged_of
from ..engine.route import Route
from .batch_transform import check_callable
from .lifecycle import WorkerLifecycle
from .order import Order, OwnOrder, SamplerOrder
from .skips import Skips, default_budget

_NONE: Mapping[str, Any] = MappingProxyType({})


class FixedAttributeError(ValueError, AttributeError):
    """Both kinds, since PyTorch raises the first, and Python the second."""


class Settings(WorkerLifecycle):
    """The base of the DataLoader that notes assignments, and applies them as an epoch begins."""

    # These say which samples an epoch has. No stock loader lets them change.
    _FIXED: ClassVar[set[str]] = {
        *("dataset", "batch_size", "shuffle", "sampler", "last_batch", "batch_sampler", "shard")
    }
    _ASSIGNABLE: ClassVar[set[str]] = {
        *("batchify_fn", "collate_fn", "mix", "seed", "on_error", "max_skipped"),
        *("num_workers", "thread_pool", "persistent_workers", "prefetch", "auto_reload", "timeout"),
        *("device", "pin_memory", "pin_device_id", "ragged", "pad_multiple", "batch_transform"),
    }

    ragged: str | None = None
    pad_multiple = 1
    batch_transform: Any = None

    _settings = _NONE  # those in force
    _assigned = _NONE  # since they were last applied
    _finds_shard = False  # shard="auto"
    _seed_was_drawn = False  # from a global generator, as no argument decided it

    _framework: ClassVar[Framework]
    _default_workers: int
    _skips: Skips

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            # Lightning repeats on a rebuilt loader the assignments that reach PyTorch's class.
            object.__setattr__(self, name, value)
            return
        is_argument = name in self._FIXED or name in self._ASSIGNABLE
        if not is_argument or self._subclass_defines(name):
            super().__setattr__(name, value)
        elif "_progress" not in vars(self):  # a subclass's, before it calls our __init__
            vars(self)[name] = value
        elif name in self._ASSIGNABLE and self._settings:
            changes = self._changes_by(name, value)
            self._assigned = {**self._assigned, **changes}
            vars(self).update((one, changes[one]) for one in changes.keys() & vars(self).keys())
            super().__setattr__(name, value)
        elif not _is_same(value, getattr(self, name, None)):
            raise FixedAttributeError(
                f"{name} cannot be set after the DataLoader is made. Make a new one with {name}=."
            )

    def _changes_by(self, name: str, value: Any) -> dict[str, Any]:
        """The settings that an assignment changes, with their new values."""
        if name in ("batchify_fn", "collate_fn"):
            return {"batchify_fn": value, "collate_fn": value}
        return {name: value}

    def _subclass_defines(self, name: str) -> bool:
        if name == "batch_transform" and self._settings.get(name) is None:
            # A subclass that iterates by itself may keep a function there, and apply it too.
            return self._is_from_subclass("__iter__") or self._is_from_subclass(name)
        return self._is_from_subclass(name)

    def _is_from_subclass(self, name: str) -> bool:
        owner = next((kind for kind in type(self).__mro__ if name in vars(kind)), Settings)
        return not owner.__module__.startswith("gluon_records.")

    def _show(self, attributes: Mapping[str, Any]) -> None:
        """Give the loader these attributes, except where a subclass uses the name."""
        for name, value in attributes.items():
            if not self._subclass_defines(name):
                vars(self).setdefault(name, value)

    def _configure(self, settings: Mapping[str, Any]) -> None:
        """Check and apply the arguments that may be assigned, except the seed. No worker runs."""
        pipeline, batchify, mix = self._route.pipeline, settings["batchify_fn"], settings["mix"]
        skip = one_of("on_error", settings["on_error"], ("raise", "skip")) == "skip"
        decodes = pipeline.decodes_on_device
        pin_device = settings["pin_device_id"] if settings["pin_memory"] else None
        self._destination = self._framework.destination(settings["device"], pin_device, decodes)
        if mix is not None:
            check_mixable(mix, pipeline, batchify)
            mix = mix._frozen()
        ragged = ragged_of(settings.get("ragged"), settings.get("pad_multiple", 1), batchify, mix)
        route = Route(pipeline, self._framework, batchify, skip, decodes, mix, ragged)
        self._route = self._adapted(route)
        check_callable(settings.get("batch_transform"))
        self._batch_transform = settings.get("batch_transform")
        if isinstance(self._order, SamplerOrder):
            self._order.replaces = skip

        budget, errors = settings["max_skipped"], self._skips.errors
        budget = default_budget(len(pipeline)) if budget is None else budget
        self._skips = Skips(whole_number("max_skipped", budget, 0))
        self._skips.errors.update(errors)

        workers = settings["num_workers"]
        self._set_up_workers(
            self._default_workers if workers is None else workers,
            settings["thread_pool"],
            settings["prefetch"],
            settings["timeout"],
            settings["persistent_workers"],
            settings["auto_reload"],
        )

    def _adapted(self, route: Route) -> Route:
        """Return the route, with anything that a framework's loader can do better."""
        return route

    def _follow_settings(self) -> None:
        """Apply all that has been assigned or changed since the last epoch began."""
        self._follow_dataset()
        self._follow_order()
        progress = self._progress
        resumes = progress.is_inside_epoch and (progress.loop is None or progress.may_be_preview)
        if not resumes:  # the rest of an epoch needs the seed that it began with
            self._follow_seed()
        changes = {name: value for name, value in self._assigned.items() if name != "seed"}
        if changes or self._mix_has_changed():
            # A sampler's batches are made again, not drawn again.
            drawn = self._ahead if isinstance(self._order, SamplerOrder) else None
            self._end_workers()
            self._configure({**self._settings, **changes})
            self._settings, self._ahead = {**self._settings, **changes}, drawn
            self._assigned = {
                name: self._assigned[name] for name in self._assigned.keys() - changes
            }

    def _mix_has_changed(self) -> bool:
        mix = self._settings.get("mix")
        return mix is not None and vars(mix) != vars(self._route.mixup)

    def _follow_order(self) -> None:
        """Apply the changes that decide the number of batches, other than the dataset's."""
        self._follow_shard(can_wait=True)

    def _follow_shard(self, *, can_wait: bool) -> None:
        order = self._order
        if self._finds_shard and isinstance(order, OwnOrder):
            rank, ranks = current_shard((order.rank, order.ranks), can_wait=can_wait)
            if (rank, ranks) != (order.rank, order.ranks):
                self._use(order._replace(rank=rank, ranks=ranks))

    def _follow_seed(self) -> None:
        if "seed" in self._assigned:
            seed, is_sharded = self._assigned["seed"], vars(self).get("shard") is not None
            self._seed_was_drawn = seed is None and not is_sharded
            if seed is None:
                seed = 0 if is_sharded else self._framework.loader_seed()
            self._use(self._order.with_seed(whole_number("seed", seed, 0)))
            self._assigned = {name: one for name, one in self._assigned.items() if name != "seed"}
            if not self._seeded:
                self._end_workers()
                self._seeded = True

    def _use(self, order: Order) -> None:
        self._order, self._ahead = order, None

    def _follow_dataset(self) -> None:
        """Take the dataset apart again, if it has changed."""
        raise NotImplementedError


def _is_same(new: Any, old: Any) -> bool:
    return new is old or (isinstance(new, (int, str)) and type(new) is type(old) and new == old)

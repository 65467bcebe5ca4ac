"""What a dataset knows of all its samples without decoding one."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Generic, TypeVar

import numpy as np

from ..base.types import Array
from ..engine.pipeline import Pipeline
from ..engine.relabelling import Relabelling, Targets
from ..fields.value_kinds import ValueKind, kind_of
from ..sources.source import Source
from ..sources.user_dataset import UserDataset
from .stored_columns import all_sizes, all_values, no_such_field

_Value = TypeVar("_Value")


class yielding_property(Generic[_Value]):
    """A property that gives way to any use of its name by a script, a subclass or a mixin."""

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self._owner, self._name = owner, name

    def __get__(self, instance: Any, owner: type | None = None) -> _Value:
        later_bases = super(self._owner, owner if instance is None else instance)
        if hasattr(later_bases, self._name):
            return getattr(later_bases, self._name)
        return self if instance is None else self._compute(instance)  # type: ignore[return-value]


def _chosen(column: Any, rows: Array | None) -> Any:
    if rows is None or column is None:
        return column
    if not hasattr(column, "shape"):
        return [column[row] for row in rows.tolist()]
    return _read_only(column[rows])


def _read_only(column: Any) -> Any:
    """An edit to this copy would reach no sample, so it has to fail."""
    if isinstance(column, np.ndarray):
        column.flags.writeable = False
    return column


def _targets_behind(source: Source) -> Targets | None:
    """Return what was assigned to the subclass of ours that the source stands for, if anything."""
    dataset = source.dataset if isinstance(source, UserDataset) else None
    return dataset._targets if isinstance(dataset, Columns) else None


def _check_not_reordered(targets: Targets, pipeline: Pipeline) -> None:
    """A subclass that reorders the samples would have their classes reordered twice."""
    if pipeline.reads_images and targets.stored is None:
        with contextlib.suppress(AttributeError):  # the stored labels are no classes
            stored = pipeline.source.class_numbers()
            new = targets.at(np.arange(len(stored)))
            are_classes = new.shape == stored.shape and not new.dtype.hasobject
            if are_classes and (new != stored).any() and (np.sort(new) == np.sort(stored)).all():
                raise ValueError(
                    "These targets are the stored classes in another order, and the dataset has "
                    "its own __getitem__. If that reorders the samples, use dataset.sample(order) "
                    "in its place. To shuffle the labels, assign to the targets of a view, such "
                    "as dataset.take(None)."
                )
    targets.is_checked = True


class Columns:
    """The base of the datasets, for `keys`, `classes`, `targets`, `fields`, `sizes` and the like.

    A value that stands in an instance's own dict under one of those names only describes it.
    """

    _pipeline: Pipeline
    _targets: Targets | None = None

    def _has_own(self, method: str) -> bool:
        """Whether the user's subclass overrides it."""
        raise NotImplementedError

    @property
    def keys(self) -> Array:
        """Each sample's key in its file's index."""
        return _chosen(self._pipeline.source.keys, self._rows())

    @property
    def classes(self) -> list[str] | None:
        """The name of each class, from NAME.classes.json, or None if they have no names."""
        return vars(self)["classes"] if "classes" in vars(self) else self._class_names()

    @classes.setter
    def classes(self, names: list[str] | None) -> None:
        vars(self)["classes"] = names

    def _class_names(self) -> list[str] | None:
        source, known = self._pipeline.source, self._pipeline.columns
        if isinstance(source, UserDataset):  # whose names may yet be assigned
            return source.class_names()
        if "classes" not in known:
            known["classes"] = source.class_names()
        return known["classes"]

    @property
    def category_ids(self) -> list[Any] | None:
        """The annotations' own id of each entry of `classes`, or None if they had no ids."""
        return vars(self)["category_ids"] if "category_ids" in vars(self) else self._category_ids()

    @category_ids.setter
    def category_ids(self, ids: list[Any] | None) -> None:
        vars(self)["category_ids"] = ids

    def _category_ids(self) -> list[Any] | None:
        source, known = self._pipeline.source, self._pipeline.columns
        if isinstance(source, UserDataset):
            return source.category_ids()
        if "category_ids" not in known:
            known["category_ids"] = source.category_ids()
        return known["category_ids"]

    @property
    def files(self) -> list[str | None] | None:
        """The path that each sample was packed from, or None if the paths were not kept."""
        if "files" in vars(self):
            return vars(self)["files"]
        source, rows, known = self._pipeline.source, self._rows(), self._pipeline.columns
        if "files" not in known and isinstance(source, UserDataset):
            known["files"] = _chosen(getattr(source.dataset, "files", None), rows)
        elif "files" not in known:
            known["files"] = source.paths(np.arange(len(source)) if rows is None else rows)
        return known["files"]

    @files.setter
    def files(self, paths: list[str | None] | None) -> None:
        vars(self)["files"] = paths

    @yielding_property
    def fields(self) -> list[str]:
        """The names of the values that are stored with each image, such as "caption"."""
        return self._pipeline.source.stored_field_names()

    def column(self, name: str) -> Any:
        """Return one stored field of every sample. No image is read.

        It is a list, with None for a sample that lacks the field; or an array, if all are numbers.

        Args:
            name: One of `fields`.
        """
        pipeline = self._pipeline
        if not pipeline.source.has_stored_field(name):
            raise no_such_field(name, pipeline.source.stored_field_names())
        values = all_values(pipeline, name)
        kind = self._seen_kinds()[name] = kind_of(values)
        return _read_only(kind.collated(values))

    def _seen_kinds(self) -> dict[str, ValueKind]:
        """What `column` has found the values of some fields to be."""
        return self._pipeline.columns.setdefault("kinds", {})

    @yielding_property
    def sizes(self) -> Array:
        """Each image's (width, height) before any transform, read once from the headers.

        A damaged record has the size of a good one, and is an error when it is loaded.
        """
        pipeline = self._pipeline
        if "sizes" not in pipeline.columns:
            pipeline.columns["sizes"] = _read_only(all_sizes(pipeline))
        return pipeline.columns["sizes"]

    @property
    def targets(self) -> Any:
        """Each sample's class as int64, which is the first value of its label.

        What you assign to it, or change in it, becomes the samples' labels.
        """
        if "targets" in vars(self):
            return vars(self)["targets"]
        pipeline = self._pipeline
        if self._targets is None and not self._owns_labels():
            return self._derived_targets()
        if self._targets is None:
            stored = pipeline.source.class_numbers()
            self._targets = Targets(stored.copy(), stored)
        self._targets.reads += 1
        return self._targets.values

    @targets.setter
    def targets(self, values: Any) -> None:
        if values is not None and not hasattr(values, "__len__"):
            values = list(values)
        vars(self).pop("targets", None)
        is_open = hasattr(self, "_pipeline")  # a subclass may assign before its base's __init__
        earlier, self._targets = self._targets, None if values is None else Targets(values)
        try:
            if is_open:
                self._checked_targets(self._pipeline)
        except ValueError:
            self._targets = earlier
            raise

    def _has_plain_labels(self) -> bool:
        """Whether a sample is an image and a label that is no mask, image or set of boxes."""
        pipeline = self._pipeline
        gives_bytes = not pipeline.reads_images and bool(pipeline.stored_sources())
        return not (pipeline.followers or gives_bytes)

    def _owns_labels(self) -> bool:
        """Whether it reads them from its files, and not through another dataset."""
        return self._has_plain_labels() and self._pipeline.reads_images

    def _checked_targets(self, pipeline: Pipeline) -> Targets | None:
        """Those that are to be the labels of its `pipeline`, if any."""
        count, targets = len(pipeline), self._targets
        if targets is None:
            return None
        if not self._has_plain_labels():
            if self._has_own("__getitem__"):
                return None  # the subclass has its own use for the name
            raise ValueError(
                "dataset.targets stands for class labels, which this dataset's samples do not "
                "have. Change the samples with dataset.transform(function)."
            )
        if len(targets.values) != count:
            if self._has_own("__len__"):
                return None
            raise ValueError(
                f"dataset.targets has {len(targets.values):,} values, but the dataset has "
                f"{count:,} samples. To choose samples, use dataset.sample(positions)."
            )
        if not targets.is_checked and self._has_own("__getitem__"):
            _check_not_reordered(targets, pipeline)
        return targets

    def _relabelling(self) -> Relabelling | None:
        targets = self._checked_targets(self._pipeline)
        return self._pipeline.relabelling if targets is None else Relabelling(targets)

    def _derived_targets(self) -> Any:
        """A view's share of them, which is taken again once its original may have been edited."""
        pipeline = self._pipeline
        source, relabelling, known = pipeline.source, pipeline.relabelling, pipeline.columns
        original = relabelling.targets if relabelling else _targets_behind(source)
        if "targets" not in known or known["reads"] != (original, original and original.reads):
            if relabelling:
                values, positions = relabelling.targets.values, relabelling.positions
                known["targets"] = _chosen(values, positions)
            else:
                known["targets"] = _chosen(source.class_numbers(), self._rows())
            original = original or _targets_behind(source)
            known["reads"] = original, original and original.reads
        return known["targets"]

    def _labels(self) -> Array:
        """Each sample's label, before any transform."""
        labels = _chosen(self._pipeline.source.labels, self._rows())
        relabelling = self._relabelling()
        if relabelling is None or relabelling.targets.is_as_stored:
            return labels
        return _read_only(relabelling.applied(labels, np.arange(len(labels))))

    def _rows(self) -> Array | None:
        return None if self._pipeline.rows is None else self._pipeline.rows.array

    def _inherit(self, parent: Any, indices: Array | None, everything: bool) -> None:
        """The values that describe the parent, or `everything` that it has."""
        for name in ("classes", "category_ids", "targets", "files"):
            if everything or name in vars(parent):
                # A subclass may keep something else under the name, such as its .rec files.
                with contextlib.suppress(AttributeError, LookupError, TypeError):
                    value = getattr(parent, name)
                    if name in ("classes", "category_ids") or value is None:
                        vars(self)[name] = value
                    elif len(value) == len(parent):
                        rows = np.arange(len(value)) if name == "targets" else None
                        vars(self)[name] = _chosen(value, rows if indices is None else indices)

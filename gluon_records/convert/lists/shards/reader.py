"""Listing shards by their labels, and reading their samples when those are packed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ....base.messages import Note, some
from ....errors import InputError
from ....images.formats import ImageError
from ....tars import members
from ....tars.shard import Member, Sample, Shard
from ...classes import Column
from ...work import progress
from ..containers import Container
from ..entries import Content, Entry, Label, Listing, ReadOptions
from ..field_names import chosen_columns, stored_names
from ..finder import check_size
from ..folders import one_class
from ..parts import short_names
from ..value_labels import labels_of
from .files import Read, member_reader, samples_of, scanned

_LABEL = "cls"


class _Listed(NamedTuple):
    """What is known of a sample before its image is read."""

    name: str
    labels: list[Any]  # the value of each member that is a label
    problem: str | None = None


def _value(read: Read, member: Member) -> Any:
    """What ImageTarDataset gives for a member."""
    members.check_size(member.field, member.size)
    check_size(member.size)
    return members.decode_member(member.field, read(member))


def _image_name(sample: Sample) -> str:
    return f"{sample.key}.{sample.image.field}"


class _Shards(Container):
    def __init__(
        self, shards: Sequence[Shard], image: str | None, names: dict[str, str], scratch: Path
    ) -> None:
        sizes = [len(shard.counts) for shard in shards]
        super().__init__(Path(shards[0].path).parent, sizes, scratch)
        self._shards, self._image, self._names = shards, image, names

    def _load_part(self, part: int, entries: dict[int, Entry]) -> Iterator[Entry]:
        samples = samples_of(self._shards[part], self._image)
        with member_reader(self._shards[part]) as read:
            for row, entry in entries.items():
                sample = samples[row]
                if entry.problem or isinstance(sample, str):
                    yield entry
                else:
                    yield self._with_members(entry, sample, read)

    def _with_members(self, entry: Entry, sample: Sample, read: Read) -> Entry:
        fields = dict.fromkeys(self._names.values())
        try:
            for member in sorted([sample.image, *sample.others], key=lambda one: one.offset):
                if member == sample.image:
                    check_size(member.size)
                    content = Content(read(member), _image_name(sample))
                elif member.field in self._names:
                    fields[self._names[member.field]] = _value(read, member)
        except (members.MemberError, ImageError) as error:
            # Every sample may have such a member, as with a .id that is text.
            remedy = "" if member == sample.image else " (--fields chooses the members to keep)"
            return entry._replace(problem=f"{error}{remedy}")
        return entry._replace(content=content, fields=fields or None)


def _listed(
    shard: Shard, prefix: str, labels: list[str], image: str | None, others: dict[str, None]
) -> Iterator[_Listed]:
    """Yield each sample, and add the fields of its members besides the image to `others`."""
    with member_reader(shard) as read:
        for sample in samples_of(shard, image):
            if isinstance(sample, str):
                problem = f"has no .{image}" if image else "has no image among its members"
                yield _Listed(prefix + sample, [None] * len(labels), problem)
                continue
            others.update(dict.fromkeys(member.field for member in sample.others))
            name = prefix + _image_name(sample)
            try:
                own = {one.field: _value(read, one) for one in sample.others if one.field in labels}
            except members.MemberError as error:
                yield _Listed(name, [None] * len(labels), str(error))
            else:
                yield _Listed(name, [own.get(label) for label in labels])


def _with_gaps_marked(samples: list[_Listed], labels: list[str]) -> list[_Listed]:
    """A whole split may lack its labels, as a test set does. A single sample may not."""
    for place, label in enumerate(labels):
        if any(sample.labels[place] is not None for sample in samples):
            problem = f"has no .{label}, which other samples have as their label"
            samples = [
                one._replace(problem=one.problem or problem) if one.labels[place] is None else one
                for one in samples
            ]
    return samples


def _label_fields(source: Path, shards: list[Shard], reading: ReadOptions) -> list[str]:
    fields = list(dict.fromkeys(field for shard in shards for field in shard.fields))
    if reading.file_column:
        chosen_columns(source, fields, [reading.file_column], "--file-column")
    if not reading.label_columns:
        return [_LABEL] if _LABEL in fields and _LABEL not in (reading.fields or ()) else []
    chosen = chosen_columns(source, fields, reading.label_columns, "--label-columns")
    if undecoded := [field for field in chosen if not members.is_decoded(field)]:
        raise InputError(
            f"--label-columns {undecoded[0]}: such members are not decoded. Name one that ends in "
            "cls, txt or json."
        )
    return chosen


def _field_names(
    source: Path, others: list[str], labels: list[str], reading: ReadOptions, note: Note
) -> dict[str, str]:
    kept = chosen_columns(source, others, reading.fields)
    kept = kept if reading.fields else [field for field in kept if field not in labels]
    if raw := [field for field in kept if not members.is_decoded(field)]:
        note(f"The members {some(raw)} are not decoded, and are stored as bytes; see --fields.")
    return stored_names(source, kept, note)


def read_shards(
    source: Path,
    paths: dict[str, list[Path]],
    reading: ReadOptions,
    note: Note,
    scratch: Path,
    own_class: str | None = None,
) -> dict[str, Listing]:
    """Return the listing of each split. Samples without any labels are of `own_class`, if given."""
    files = [path for own in paths.values() for path in own]
    shards, listed = {}, {}
    others: dict[str, None] = {}
    with progress("scanning", len(files), " shards") as bar:
        for path in files:
            shards[path] = scanned(path, scratch)
            bar.update(0.5)
        label_fields = _label_fields(source, list(shards.values()), reading)
        for path, name in zip(files, short_names(files)):
            prefix = f"{name}/" if path != source else ""
            image = reading.file_column
            listed[path] = list(_listed(shards[path], prefix, label_fields, image, others))
            bar.update(0.5)
    splits = {
        split: _with_gaps_marked([one for path in own for one in listed[path]], label_fields)
        for split, own in paths.items()
    }
    good = [sample for own in splits.values() for sample in own if not sample.problem]
    all_labels: list[Label]
    if own_class is not None and not label_fields:
        columns, label = one_class(source, own_class, reading, note)
        all_labels = [label] * len(good)
    else:
        values = [[sample.labels[place] for sample in good] for place in range(len(label_fields))]
        titled = list(map(Column, label_fields))
        columns, all_labels = labels_of(source, titled, values, len(good), reading, note)
    if not label_fields and not others and len(files) > 1:
        note("If the tars are classes or hold class folders, unpack them, and pack the folder.")
    names, labels = (
        _field_names(source, list(others), label_fields, reading, note),
        iter(all_labels),
    )
    listings = {}
    for split, samples in splits.items():
        entries = [
            Entry(key, 0 if problem else next(labels), name, problem=problem)
            for key, (name, _, problem) in enumerate(samples)
        ]
        own_shards = [shards[path] for path in paths[split]]
        container = _Shards(own_shards, reading.file_column, names, scratch)
        listings[split] = Listing(source, entries, container, columns)
    return listings

"""Which of a source's columns become stored fields, and under what names."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from ...base.messages import Note, some
from ...errors import InputError
from ...records.annotation import FIELD_NAME

NONE = "0"  # as the value of --fields or --label-columns
LONGEST_NAME = 255  # bytes
MOST_FIELDS = 65535
TAKEN_NAMES = {"image", "label", FIELD_NAME}


def wants_none(wanted: Sequence[str] | None, titles: Iterable[str] = ()) -> bool:
    return list(wanted or ()) == [NONE] and NONE not in titles


def chosen_columns(
    source: Path, titles: Sequence[str], wanted: Sequence[str] | None, flag: str = "--fields"
) -> list[str]:
    """Return the titles that `flag` names. Without that flag, it is all of them."""
    if wanted is None:
        return list(titles)
    if wants_none(wanted, titles):
        return []
    by_case = {title.casefold(): title for title in titles}
    wanted = [name if name in titles else by_case.get(name.casefold(), name) for name in wanted]
    if unknown := [name for name in wanted if name not in titles]:
        known = f"Choose among {some(titles, 20)}" if titles else "Leave it out"
        raise InputError(f"{flag} {unknown[0]}: {source} has nothing of that name. {known}.")
    return list(dict.fromkeys(wanted))


def stored_names(source: Path, titles: Sequence[str], note: Note) -> dict[str, str]:
    """Return the field's name for each title. One that the library uses gets an underscore."""
    if len(titles) > MOST_FIELDS:
        raise InputError(f"{source} has more than {MOST_FIELDS:,} columns. Choose with --fields.")
    names: dict[str, str] = {}
    used = TAKEN_NAMES.union(titles)
    for title in titles:
        name = title.encode(errors="replace")[: LONGEST_NAME - 8].decode(errors="ignore")
        if name != title or name in TAKEN_NAMES or not name:
            while not name or name in used:
                name += "_"
            used.add(name)
            note(f"No field can be named {title[:60]!r}, so that of {source} is {name!r}.")
        names[title] = name
    if names:
        note(f"Each record has the stored fields {some(names.values(), 20)}.")
    return names

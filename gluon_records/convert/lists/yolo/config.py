"""What a data.yaml says. Its `download` script and any other keys are passed over."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from ....base.messages import Note
from ....errors import InputError
from ...classes import class_names, read_columns
from ..splits import is_split
from ..text import read_text

SUFFIXES = (".yaml", ".yml")
_NOTHING = (None, "", "~", "null", "Null", "NULL", "None")
_MOST_CLASSES = 2**24  # that a float32 label tells apart
_MOST_KEYPOINTS = 2**16


class KeypointShape(NamedTuple):
    points: int
    values: int  # of each point: x and y, and perhaps its visibility


class Config(NamedTuple):
    source: Path
    splits: dict[str, list[str]]  # the folders and the lists of images of each
    path: str | None = None  # where those start
    names: dict[int, str] | None = None
    class_count: int | None = None
    keypoint_shape: KeypointShape | None = None
    keypoint_names: list[str] | None = None
    keypoint_pairs: list[list[int]] | None = None
    is_roboflows: bool = False


class _WrongValue(Exception):
    """The message completes a sentence that starts with the file."""


def _load(source: Path, encoding: str | None, note: Note) -> Any:
    try:
        import yaml
    except ImportError:
        raise InputError(
            f"reading {source} needs PyYAML, which the extra gluon_records[yolo] has. Run: "
            "pip install PyYAML"
        ) from None

    class TextLoader(yaml.SafeLoader):  # type: ignore[misc, unused-ignore]
        """The safe loader, but every value stays as it was typed: `no` and `007` are names."""

    TextLoader.yaml_implicit_resolvers = {}
    text = read_text(source, encoding, note, weak=True).content
    try:
        return yaml.load(text, TextLoader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" line {mark.line + 1:,}" if mark else ""
        reason = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise InputError(f"{source}{place} is not plain YAML ({reason}). Correct it.") from None


def _text(value: Any, key: str) -> str:
    if isinstance(value, (list, dict)) or not str(value).strip():
        raise _WrongValue(f"has {str(value)[:40]!r} in {key!r}, where a name or a number belongs")
    return str(value).strip()


def _texts(value: Any, key: str) -> list[str]:
    return [_text(one, key) for one in (value if isinstance(value, list) else [value])]


def _whole(value: Any, key: str, most: int) -> int:
    text = _text(value, key)
    if not text.isdecimal() or len(text) > len(str(most)) or int(text) > most:
        raise _WrongValue(f"has {text[:40]!r} in {key!r}, not a whole number from 0 to {most:,}")
    return int(text)


def _names(value: Any, source: Path, note: Note) -> dict[int, str]:
    if isinstance(value, dict):
        numbers = [_whole(key, "names", _MOST_CLASSES) for key in value]
        return dict(sorted(zip(numbers, _texts(list(value.values()), "names"))))
    if isinstance(value, list):
        return dict(enumerate(_texts(value, "names")))
    if (file := source.parent / _text(value, "names")).is_file():
        return dict(enumerate(class_names(read_columns(file, note))))
    raise _WrongValue("has 'names' that are not a list such as [cat, dog], nor the name of a file")


def _keypoint_shape(value: Any) -> KeypointShape:
    numbers = [_whole(one, "kpt_shape", _MOST_KEYPOINTS) for one in _texts(value, "kpt_shape")]
    if len(numbers) != 2 or not numbers[0] or numbers[1] not in (2, 3):
        raise _WrongValue(f"has the 'kpt_shape' {numbers}, not [points, 2] or [points, 3]")
    return KeypointShape(*numbers)


def _keypoint_pairs(value: Any, count: int) -> list[list[int]] | None:
    """`flip_idx` has, for each keypoint, the one that it becomes. None unless those are swaps."""
    partners = [_whole(one, "flip_idx", _MOST_KEYPOINTS) for one in _texts(value, "flip_idx")]
    pairs = list(enumerate(partners))
    are_swaps = len(partners) == count and set(pairs) == {(b, a) for a, b in pairs}
    return [[a, b] for a, b in pairs if a < b] if are_swaps else None


def _keypoint_names(value: Any, count: int) -> list[str] | None:
    """`kpt_names` has a list for each class. None unless they all agree."""
    lists = value.values() if isinstance(value, dict) else [value]
    kinds = {tuple(_texts(names, "kpt_names")) for names in lists}
    return list(kinds.pop()) if [len(names) for names in kinds] == [count] else None


def _with_keypoints(config: Config, content: dict[Any, Any], note: Note) -> Config:
    shape = _keypoint_shape(content["kpt_shape"])
    names = _keypoint_names(content.get("kpt_names", []), shape.points)
    pairs = _keypoint_pairs(content.get("flip_idx", []), shape.points)
    if pairs is None and "flip_idx" in content:
        note(
            f"The 'flip_idx' of {config.source} does not swap its {shape.points} keypoints in "
            "pairs, so it is not stored."
        )
    return config._replace(keypoint_shape=shape, keypoint_names=names, keypoint_pairs=pairs)


def _config(source: Path, content: dict[Any, Any], note: Note) -> Config:
    split_keys = [key for key in content if is_split(key) or key == "minival"]
    config = Config(
        source,
        splits={key: _texts(content[key], key) for key in split_keys},
        path=_text(content["path"], "path") if "path" in content else None,
        names=_names(content["names"], source, note) if "names" in content else None,
        class_count=_whole(content["nc"], "nc", _MOST_CLASSES) if "nc" in content else None,
        is_roboflows="roboflow" in content,
    )
    if config.names and config.class_count not in (None, len(config.names)):
        raise _WrongValue(f"has {len(config.names):,} 'names', but 'nc' is {config.class_count:,}")
    return _with_keypoints(config, content, note) if "kpt_shape" in content else config


def read_config(source: Path, encoding: str | None, note: Note) -> Config | None:
    """Return None if the file is about something else, as the settings of a training run are."""
    content = _load(source, encoding, note)
    if not isinstance(content, dict):
        return None
    content = {str(key).lower(): value for key, value in content.items()}
    if not content.keys() & {"train", "val", "names", "nc"}:
        return None
    given = {key: value for key, value in content.items() if value not in (*_NOTHING, [], {})}
    try:
        return _config(source, given, note)
    except _WrongValue as error:
        raise InputError(f"{source} {error}. Correct it.") from None

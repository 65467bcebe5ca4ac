"""A record's stored fields as JSON, which is how a list.jsonl keeps them."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ...base.types import Array
from ...records.annotation import NO_ID, OBJECT, Annotation
from .details import Details, draft_of
from .field_names import LONGEST_NAME
from .outlines import Malformed, Polygons, Runs, coordinates, numbers_in, polygons_of, run_lengths

VERSION = 1


def _short(values: Array) -> list[Any]:
    """float32s as the shortest decimals that give them back."""
    return values.astype(str).astype(float).tolist()


def _objects_as_json(annotation: Annotation) -> Iterator[dict[str, Any]]:
    objects = annotation.objects
    ends = annotation.polygon_sizes.cumsum(dtype=np.int64)
    polygons = iter(np.split(annotation.points, ends))
    runs = np.split(annotation.runs, objects["run_count"].cumsum(dtype=np.int64))
    for one, own_runs, keypoints in zip(objects, runs, annotation.keypoints):
        item = {name: one[name].tolist() for name in ("id", "class", "box", "area", "is_crowd")}
        if item["id"] == NO_ID:
            item["id"] = None
        if count := int(one["polygon_count"]):
            item["polygons"] = [_short(next(polygons).ravel()) for _ in range(count)]
        if len(own_runs):
            item["runs"] = own_runs.tolist()
        if len(keypoints):
            item["keypoints"] = _short(keypoints.ravel())
        yield item


def _annotation_as_json(annotation: Annotation) -> dict[str, Any]:
    return {
        "size": list(annotation.size),
        "to_image": annotation.to_image.tolist(),
        "keypoint_count": annotation.keypoints.shape[1],
        "objects": list(_objects_as_json(annotation)),
    }


def _field_as_json(name: str, value: Any) -> dict[str, Any]:
    if isinstance(value, Annotation):
        return {"name": name, "annotation": _annotation_as_json(value)}
    if isinstance(value, bytes):
        return {"name": name, "base64": base64.b64encode(value).decode()}
    return {"name": name, "value": value}


def fields_as_json(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return what `decode_fields` gave as JSON's types. An annotation must have no `problem`."""
    return {"version": VERSION, "items": [_field_as_json(*item) for item in fields.items()]}


def _whole(value: Any, what: str, low: int, high: int) -> int:
    if not isinstance(value, (int, float)) or not low <= value <= high or value != int(value):
        raise Malformed(f"{what} that is not a whole number from {low:,} to {high:,}")
    return int(value)


def _outline(item: dict[str, Any], size: tuple[int, int]) -> Polygons | Runs | None:
    if item.get("polygons") and item.get("runs"):
        raise Malformed("an object with both polygons and runs")
    if item.get("runs"):
        return Runs(size, run_lengths(item["runs"]).astype(np.uint32))
    polygons = [numbers_in(polygon, "a polygon") for polygon in item.get("polygons") or ()]
    return polygons_of(polygons)


def _details(item: dict[str, Any], size: tuple[int, int], keypoint_count: int) -> Details:
    keypoints = numbers_in(item.get("keypoints", []), "keypoints")
    if len(keypoints) != 3 * keypoint_count:
        raise Malformed(f"an object without 3 numbers for each of {keypoint_count} keypoints")
    own_id = item.get("id")
    return Details(
        bool(item.get("is_crowd")),
        NO_ID if own_id is None else _whole(own_id, "an object's id", NO_ID, 2**63 - 1),
        float(item["area"]),
        _outline(item, size),
        coordinates(keypoints, "keypoints").reshape(-1, 3),
    )


def _class_and_box(item: dict[str, Any]) -> tuple[float, ...]:
    xmin, ymin, xmax, ymax = map(float, item["box"])
    return (
        _whole(item["class"], "a class", 0, np.iinfo(OBJECT["class"]).max),
        xmin,
        ymin,
        xmax,
        ymax,
    )


def _annotation_from_json(content: dict[str, Any]) -> Annotation:
    width, height = (_whole(side, "a size", 1, 2**32 - 1) for side in content["size"])
    keypoint_count = _whole(content["keypoint_count"], "a keypoint_count", 0, 2**32 - 1)
    details = [_details(item, (width, height), keypoint_count) for item in content["objects"]]
    draft = draft_of(list(map(_class_and_box, content["objects"])), details, keypoint_count)
    to_image = np.array(content["to_image"], float).reshape(2, 3)
    annotation = draft._replace(size=(width, height), to_image=to_image)
    if problem := annotation.problem():
        raise Malformed(problem.removeprefix("has "))
    return annotation


def _field_from_json(item: dict[str, Any]) -> tuple[str, Any]:
    name = item["name"]
    if len(name.encode()) > LONGEST_NAME:
        raise Malformed(f"a field whose name has more than {LONGEST_NAME} bytes")
    if "base64" in item:
        return name, base64.b64decode(item["base64"], validate=True)
    return name, item["value"] if "value" in item else _annotation_from_json(item["annotation"])


def fields_from_json(content: Any) -> dict[str, Any]:
    """Return the fields that `fields_as_json` was given, or raise `Malformed`."""
    try:
        if content["version"] != VERSION:
            version = content["version"]
            raise Malformed(f"stored fields of version {version!r}, which need a newer release")
        fields = dict(map(_field_from_json, content["items"]))
    except Malformed:
        raise
    except KeyError as error:
        raise Malformed(f"stored fields without the key {error}") from None
    except (TypeError, ValueError, AttributeError, OverflowError):
        raise Malformed("stored fields that are not as extract writes them") from None
    if len(fields) < len(content["items"]):
        raise Malformed("two stored fields of one name")
    return fields

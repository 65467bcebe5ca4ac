"""From a data.yaml, or a folder of images and label files, to a listing for each split."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from ....base.messages import Note, counted, some
from ....errors import InputError
from ...classes import Column, class_names, read_columns
from ...work import progress
from ..annotations import Annotated, boxes_listing, class_column
from ..entries import TRAIN, Listing, ReadOptions
from ..finder import Finder, relative
from ..outlines import Malformed, Polygons
from ..text import read_text
from .config import Config, read_config
from .folders import layout_of_folder, nested_folders
from .label_files import LabelFiles
from .label_lines import cells_of, labelled, possible_keypoint_shape
from .layout import Layout, Listed, config_above, config_in, images_of, layout_of_config

_ENOUGH_TO_TELL = 20  # objects; fewer polygons could all look like keypoints by chance

_Split = list[tuple[Listed, "Path | None"]]  # each image, and its label file


class _Classes(NamedTuple):
    column: Column
    numbers: (
        dict[int, int] | None
    )  # by the number in the label files; None if any is taken as it is


def _config_and_layout(
    source: Path, reading: ReadOptions, note: Note
) -> tuple[Config | None, Layout]:
    encoding = reading.text_encoding
    if source.is_dir():
        folders = nested_folders(source, Finder(source, reading.exts), note)
        config = next(filter(None, (config_in(one, encoding, note) for one in folders)), None)
    elif not (config := read_config(source, encoding, note)):
        raise InputError(
            f"{source} has none of the keys 'train', 'val' and 'names'. Give the dataset's "
            "data.yaml, or the folder that holds its images/ and labels/."
        )
    if config and config.splits:
        return config, layout_of_config(config, reading.root, note)
    folder = reading.root or (source if source.is_dir() else source.parent)
    layout = layout_of_folder(folder, Finder(folder, reading.exts), encoding, note)
    return config or config_above(folder, encoding, note), layout


def _distinct(names: dict[int, str], source: Path, note: Note) -> dict[int, str]:
    """Merging classes of one name would change the numbers of all that follow."""
    counts = Counter(names.values())
    if twice := [name for name, count in counts.items() if count > 1]:
        note(f"{source} has several classes named {some(twice)}, so their names get their numbers.")
    return {key: name if counts[name] == 1 else f"{name} ({key})" for key, name in names.items()}


def _classes(
    source: Path, config: Config | None, class_file: Path | None, reading: ReadOptions, note: Note
) -> _Classes:
    """--classes renumbers classes that have names, and names those that have none."""
    names, count = (config.names, config.class_count) if config else (None, None)
    if not names and (file := class_file or reading.classes):
        names = dict(enumerate(class_names(read_columns(file, note, reading.text_encoding))))
    if not names and count:
        names = {number: str(number) for number in range(count)}
    if not names:
        note(f"{source} does not name its classes. To name them, give --classes.")
        return _Classes(Column("class"), None)
    return _Classes(*class_column(source, _distinct(names, source, note), reading, note))


class _LabelReader:
    """Reads the label files of one dataset."""

    def __init__(
        self, root: Path, config: Config | None, classes: _Classes, reading: ReadOptions, note: Note
    ) -> None:
        self._root, self._numbers = root, classes.numbers
        self._shape = config.keypoint_shape if config else None
        self._encoding, self._note = reading.text_encoding, note
        self.repeats: list[str] = []  # a file's name for each line that it has twice

    def _add_objects(self, image: Annotated, file: Path) -> None:
        lines = read_text(file, self._encoding, self._note, weak=True).content.split("\n")
        seen = set()
        for number, cells in enumerate(map(cells_of, lines), 1):
            if cells in seen:
                self.repeats.append(relative(file, self._root))
            elif cells:
                seen.add(cells)
                try:
                    class_id, box, details = labelled(cells, self._numbers, self._shape)
                except Malformed as error:
                    raise Malformed(f"whose line {number:,} has {error}") from None
                image.add((self._numbers[class_id] if self._numbers else class_id, *box), details)

    def annotated(self, key: int, listed: Listed, file: Path | None) -> Annotated:
        name = relative(listed.path, self._root)
        image = Annotated(key, name, [], problem=listed.problem, details=[])
        try:
            if file:
                self._add_objects(image, file)
            return image
        except Malformed as error:
            problem = str(error)
        except OSError as error:
            problem = f"that cannot be read: {error.strerror}"
        except InputError:
            problem = "that is not text: save it as UTF-8"
        return Annotated(key, name, [], problem=f"has a label file, {file}, {problem}")


def _refuse_keypoints_as_polygons(source: Path, images: list[Annotated]) -> None:
    """Only a data.yaml says that the numbers after a box are keypoints."""
    outlines = [one.outline for image in images for one in image.details or ()]
    polygons = [one.points for one in outlines if isinstance(one, Polygons)]
    are_alike = len(polygons) == len(outlines) and len(set(map(len, polygons))) == 1
    if not are_alike or len(polygons) < _ENOUGH_TO_TELL:
        return
    if shape := possible_keypoint_shape(polygons):
        raise InputError(
            f"each line of the labels of {source} could be a polygon, or a box and "
            f"{counted(shape.points, 'keypoint')}. Put a data.yaml there with the classes' 'names' "
            f"and, if they are keypoints, with 'kpt_shape: {list(shape)}'."
        )


def _paired(
    layout: Layout, finder: Finder, labels: LabelFiles, reading: ReadOptions, note: Note
) -> dict[str, _Split]:
    splits = {}
    for name in sorted(layout.splits, key=lambda name: name != TRAIN):
        images: list[Listed] = []
        for place in layout.splits[name]:
            images += images_of(place, finder, reading.text_encoding, note)
        files = iter(labels.claim([image.path for image in images if not image.problem]))
        if images:
            splits[name] = [(image, None if image.problem else next(files)) for image in images]
        elif len(layout.splits) > 1:
            note(f"Left out the split {name!r}, which has no images; see --exts.")
    return splits


def _coco_files(folder: Path) -> list[Path]:
    """Return the files that are named and placed as COCO's, CVAT's and Roboflow's are."""
    patterns = "annotations/*.json", "*coco*.json", "*/*coco*.json"
    return sorted({file for pattern in patterns for file in folder.glob(pattern)})


def _check_labels_exist(source: Path, splits: dict[str, _Split], labels: LabelFiles) -> None:
    """The first split is `train`, if there is one. Others may have no labels, as tests often do."""
    first = next(iter(splits.values()), [])
    found = [image.path for image, _ in first if not image.problem]
    if first and not found:
        image = first[0][0]
        raise InputError(
            f"none of the images of {source} is found; the first, {str(image.path)!r}, "
            f"{image.problem}. Name the dataset's folder with --root."
        )
    if any(file for _, file in first):
        return
    lacks = "no images"
    if found:
        folder = labels.folder_for(found[0].parent)
        lacks = f"no label files, such as {found[0].stem}.txt in {folder} or in a labels/"
    if source.is_dir() and (coco := _coco_files(source)):
        raise InputError(
            f"{source} has {lacks}. If its boxes are in COCO's format, give the .json file itself "
            f"as the source, one at a time: {some(map(str, coco), 3)}."
        )
    raise InputError(
        f"{source} holds no .xml files of Pascal VOC and, as a dataset of YOLO, has {lacks}. With "
        "--boxes, give one of those, COCO's .json file itself, or a CSV with one row for each box."
        if source.is_dir()
        else f"the split {next(iter(splits), TRAIN)!r} of {source} has {lacks}. Check its paths."
    )


def _remark_on_files(splits: dict[str, _Split], labels: LabelFiles, root: Path, note: Note) -> None:
    def names(paths: list[Path]) -> str:
        return some((relative(path, root) for path in paths), 3)

    training = {image.path for image, _ in splits.get(TRAIN, ())}
    for name, pairs in splits.items():
        if bare := [image.path for image, file in pairs if not file and not image.problem]:
            images = counted(len(bare), "image has", "images have")
            note(f"In {name!r}, {images} no label file, and so no objects: {names(bare)}.")
        if name != TRAIN and (shared := sum(image.path in training for image, _ in pairs)):
            note(f"The split {name!r} shares {counted(shared, 'image')} with {TRAIN!r}.")
    if unclaimed := labels.unclaimed(note):
        files = counted(len(unclaimed), "label file that has", "label files that have")
        note(f"Left out {files} no image in any split: {names(unclaimed)}.")


def read_yolo(source: Path, reading: ReadOptions, note: Note) -> dict[str, Listing]:
    """Return the listing of each split, by its name."""
    config, layout = _config_and_layout(source, reading, note)
    source = config.source if config and config.splits and source.is_dir() else source
    finder, labels = Finder(layout.root, reading.exts), LabelFiles()
    splits = _paired(layout, finder, labels, reading, note)
    _check_labels_exist(source, splits, labels)
    _remark_on_files(splits, labels, layout.root, note)
    classes = _classes(source, config, labels.class_file(layout.root), reading, note)
    column, keypoint_count = classes.column, 0
    if config and config.keypoint_shape and not reading.boxes_only:
        keypoint_count = config.keypoint_shape.points
        column = column._replace(
            keypoints=config.keypoint_names, keypoint_pairs=config.keypoint_pairs
        )
    reader, listings = _LabelReader(layout.root, config, classes, reading, note), {}
    with progress("reading", sum(map(len, splits.values())), " files") as bar:
        for name, pairs in splits.items():
            images = []
            for key, (image, file) in enumerate(pairs):
                images.append(reader.annotated(key, image, file))
                bar.update()
            if not config:
                _refuse_keypoints_as_polygons(source, images)
            listings[name] = boxes_listing(
                source,
                images,
                finder,
                column,
                reading,
                note,
                fractions=True,
                keypoint_count=keypoint_count,
                split=name if len(splits) > 1 else None,
            )
    if reader.repeats:
        lines = counted(len(reader.repeats), "line that repeats", "lines that repeat")
        note(f"Left out {lines} another, in {some(dict.fromkeys(reader.repeats), 3)}.")
    return listings

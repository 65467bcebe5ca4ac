"""`fields`, `column` and `sizes`."""

import pickle

import numpy as np
import pytest
from PIL import Image

from gluon_records import ImageFolderDataset, ImageRecordDataset, PairedRecordDataset, RecordError
from gluon_records import transforms as T
from gluon_records.images.encoded import EncodedImage
from gluon_records.records.framing import MAGIC_BYTES

from ..fields.painted import IMAGES, image_id, pack_painted
from ..support import by_pillow, encode, npy, numbered_rec, picture, write_images
from .captioned import COUNT, captioned_rec, damage, fields_of, write_fields

NAMES = list(fields_of(0))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return captioned_rec(tmp_path_factory.mktemp("captioned") / "a.rec")


def test_each_column_is_what_was_stored(path, executor, monkeypatch):
    dataset = ImageRecordDataset(path)
    monkeypatch.setattr(EncodedImage, "decode", None)
    assert dataset.fields == NAMES
    for name in NAMES:
        assert list(dataset.column(name)) == [fields_of(number)[name] for number in range(COUNT)]
    types = {name: getattr(dataset.column(name), "dtype", list) for name in NAMES}
    lists = dict.fromkeys(["caption", "captions", "rare", "meta"], list)
    assert types == {"count": np.int64, "score": np.float64, "even": bool, **lists}


def test_they_follow_views(path):
    view = ImageRecordDataset(path).sample([5, 3, 5, 9]).transform(T.Resize(9)).cache(2**20).take(3)
    view = pickle.loads(pickle.dumps(view))
    assert view.fields == NAMES and view.column("count").tolist() == [5, 3, 5]
    assert view.sizes.tolist() == [[32, 32]] * 3
    assert view.take(0).column("count") == [] and view.take(0).sizes.shape == (0, 2)


def test_an_unknown_name_is_answered_with_the_known_ones(path, rec):
    with pytest.raises(ValueError, match=r"no field 'text'\. It has 'caption', 'captions'"):
        ImageRecordDataset(path).column("text")
    assert ImageRecordDataset(rec).fields == []
    with pytest.raises(ValueError, match="label='objects'"):
        ImageRecordDataset(rec).column("objects")
    with pytest.raises(ValueError, match=r"nor any other.*--fields"):
        ImageRecordDataset(rec).column("text")


def test_a_file_that_lacks_a_field_gives_none(tmp_path, path):
    image = encode(picture(8, 8))
    other = write_fields(tmp_path / "b.rec", [image], [{"url": "u", "caption": "c"}])
    dataset = ImageRecordDataset([numbered_rec(tmp_path / "c.rec", 2), other, path])
    assert dataset.fields == ["url", *NAMES]
    assert dataset.column("url")[:4] == [None, None, "u", None]
    assert dataset.column("count")[:5] == [None, None, None, 0, 1]


def test_a_record_in_several_parts(tmp_path, executor):
    image = encode(picture(8, 8), ".png")
    images = [image, image + bytes(-len(image) % 4) + MAGIC_BYTES, image]
    path = write_fields(tmp_path / "a.rec", images, [{"text": text} for text in "abc"])
    assert path.read_bytes().count(MAGIC_BYTES) == 4
    assert ImageRecordDataset(path).column("text") == ["a", "b", "c"]


def test_annotations_are_no_field_and_every_record_has_an_id(tmp_path, rec):
    dataset = ImageRecordDataset(pack_painted(tmp_path), label="objects")
    assert "objects" not in dataset.fields
    assert dataset.column("image_id").tolist() == list(map(image_id, range(IMAGES)))
    assert dataset.sizes.tolist() == [[60, 48]] * IMAGES
    assert ImageRecordDataset(rec).column("image_id").tolist() == list(range(100))


def test_damaged_fields(tmp_path):
    path = captioned_rec(tmp_path / "a.rec", count=4)
    damage(path, b'{"id":0}', b'{"id":0]')
    dataset = ImageRecordDataset(path)
    assert dataset.fields == NAMES
    with pytest.raises(RecordError, match=r"a\.rec: record 0 .* damaged stored fields"):
        dataset.column("meta")
    with pytest.raises(RecordError, match="damaged stored fields"):
        _ = ImageRecordDataset(path, index=_index_of_first(path)).fields


def _index_of_first(path):
    index = path.with_name("first.idx")
    index.write_text(path.with_suffix(".idx").read_text().splitlines()[0] + "\n")
    return index


def _turned(kind):
    exif = Image.Exif()
    exif[274] = 6
    return by_pillow(picture(48, 40), kind, exif=exif)


@pytest.mark.parametrize("exif", [False, True])
def test_sizes_are_those_of_the_decoded_images(tmp_path, executor, exif):
    images = [encode(picture(20 + n, 9), kind) for n, kind in enumerate([".jpg", ".png", ".webp"])]
    images += [npy(picture(7, 5)), _turned("JPEG"), _turned("PNG")]
    images *= 20  # more than Python reads at once
    dataset = ImageRecordDataset(write_images(tmp_path / "a.rec", images), exif=exif)
    assert dataset.sizes.tolist() == [list(image.shape[1::-1]) for image, _ in dataset]
    assert dataset.sizes[4].tolist() == ([40, 48] if exif else [48, 40])


def test_a_damaged_image_has_a_good_ones_size(tmp_path, executor):
    images = [b"no image", encode(picture(20, 9)), encode(picture(5, 6))]
    dataset = ImageRecordDataset(write_images(tmp_path / "a.rec", images))
    assert dataset.sizes.tolist() == [[20, 9], [20, 9], [5, 6]]
    with pytest.raises(RecordError, match="record 0"):
        _ = dataset.take(1).sizes


def test_folders_and_pairs(tmp_path, path):
    (tmp_path / "cats").mkdir()
    for number in range(3):
        (tmp_path / "cats" / f"{number}.png").write_bytes(encode(picture(9 + number, 4), ".png"))
    folder = ImageFolderDataset(tmp_path)
    assert folder.fields == [] and folder.sizes.tolist() == [[9, 4], [10, 4], [11, 4]]
    pairs = PairedRecordDataset(path, path, pairs=[(4, 0), (2, 1)])
    assert pairs.fields == NAMES and pairs.column("count").tolist() == [4, 2]
    assert pairs.sizes.tolist() == [[32, 32]] * 2


def test_a_subclass_or_a_script_may_use_the_names(path):
    class Mixin:
        fields = "the mixin's"

    class Own(ImageRecordDataset, Mixin):
        column = 3

        def __init__(self):
            self.sizes = [224, 256]
            super().__init__(path)

    own = Own()
    assert (own.fields, own.column, own.sizes) == ("the mixin's", 3, [224, 256])
    assert own.as_dict(pixels="image", text="caption")[1]["text"] == fields_of(1)["caption"]
    plain = ImageRecordDataset(path)
    plain.fields = plain.sizes = plain.column = "mine"
    assert (plain.fields, plain.sizes, plain.column) == ("mine",) * 3
    assert plain.take(1).sizes.tolist() == [[32, 32]]


def test_views_of_a_subclass_and_of_kept_samples(path):
    class Own(ImageRecordDataset):
        def __getitem__(self, index):
            return super().__getitem__(index)

    view = Own(path).sample([7, 2])
    assert view.column("count").tolist() == [7, 2] and view.sizes.tolist() == [[32, 32]] * 2
    with pytest.raises(AttributeError, match="take them from the dataset it came from"):
        _ = view.transform_first(T.Resize(4), lazy=False).sizes

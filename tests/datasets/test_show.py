import base64
import pickle
from html.parser import HTMLParser

import cv2
import numpy as np
import pytest

from gluon_records import ImageRecordDataset, ImageTarDataset, PairedRecordDataset, RecordWriter
from gluon_records import transforms as T
from gluon_records.datasets.sheets.overlays import KEYPOINT_COLOUR

from ..support import decode, encode, picture, write_images
from ..tars.shards import caption, numbered_shards

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# It uses only part of the range, so stretching it would show.
IMAGE = picture(224, 112) // 2 + 40
CAPTIONS = [
    "<script>alert('x')</script> &amp; <b>",
    "größer 猫 👩‍🔬 مرحبا $1 or $2\nmore",
    "</div>",
]


class Page(HTMLParser):
    """The pictures and the texts that a notebook would show."""

    def __init__(self, sheet):
        super().__init__()
        self.pictures, self.texts, self.tags = [], [], set()
        self.feed(sheet._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            self.pictures.append(decode(base64.b64decode(dict(attributes)["src"].split(",")[1])))

    def handle_data(self, data):
        self.texts.append(data)


def shows_image(dataset, image=IMAGE, tolerance=1):
    shown = Page(dataset.show(1)).pictures[0]
    return shown.shape == image.shape and np.abs(shown.astype(int) - image).max() <= tolerance


@pytest.fixture(scope="module")
def captioned(tmp_path_factory):
    path = tmp_path_factory.mktemp("show") / "a.rec"
    with RecordWriter(path) as writer:
        for name, text in zip(["cat", "<i>dog", "猫"], CAPTIONS):
            writer.add(IMAGE, name, caption=text)
    return path


@pytest.fixture
def dataset(captioned):
    return ImageRecordDataset(captioned)


def test_captions_and_class_names_stay_text(dataset):
    page = Page(dataset.show())
    assert page.tags == {"div", "img"}
    assert page.texts[2::3] == [f"caption: {text}" for text in CAPTIONS]
    assert page.texts[1::3] == ["label: 0 cat", "label: 1 <i>dog", "label: 2 猫"]
    for view in (dataset.sample([2, 0]), dataset.sample([2, 0]).as_dict(x="image", y="label")):
        assert Page(view.show(1)).texts == ["sample 0", "label: 2 猫", "caption: </div>"]
    assert Page(dataset.as_dict(x="image", text="caption").show(2)).texts[2:] == [
        "sample 2",
        "text: </div>",
    ]


@pytest.mark.parametrize(
    "steps",
    [
        [],
        [T.ToTensor()],
        [T.ToTensor("CHW", "uint8")],
        [T.ToTensor(), T.Normalize(MEAN, STD)],
        [T.ToTensor("HWC", "float16"), T.Normalize(MEAN, STD), T.Normalize(1, 2)],
        [T.Cast(), T.Normalize(127.5, 128)],
        [T.ToTensor(), lambda image: image * 2 - 1],
        [T.ToTensor(), T.Normalize(MEAN, STD), lambda image: image.transpose(1, 2, 0)],
    ],
)
def test_the_levels_come_back(dataset, steps):
    view = dataset.transform_first(T.Compose(steps))
    assert shows_image(view)
    assert shows_image(view.as_dict(pixels="image").transform(lambda one: {**one, "n": 1}))
    assert shows_image(view.transform(lambda image, label: {"label": label, "pixels": image}))
    kept = dataset.transform_first(T.Compose(steps), lazy=False)
    assert shows_image(pickle.loads(pickle.dumps(kept)).take(2))


def test_a_subclass_and_an_assigned_transform(captioned):
    class Own(ImageRecordDataset):
        def __getitem__(self, index):
            image, label = super().__getitem__(index)
            return self.transform(image), label

    for dataset in (Own(captioned), ImageRecordDataset(captioned)):
        dataset.transform = T.Compose([T.ToTensor(), T.Normalize(MEAN, STD)])
        assert shows_image(dataset)


def test_each_view_has_its_own_normalize_undone(dataset):
    views = T.MultiView([[T.ToTensor(), T.Normalize(MEAN, STD)], [T.Cast(), T.Normalize(9, 3)]])
    (shown,) = Page(dataset.transform_first(views).show(1)).pictures
    assert (shown[:, :224] == IMAGE).all() and (shown[:, -224:] == IMAGE).all()


def test_with_torchvisions_steps(captioned):
    v2 = pytest.importorskip("torchvision.transforms.v2")
    import torch
    from torchvision import transforms as v1

    from gluon_records.torch import ImageRecordDataset

    floats = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
    for steps in [
        v1.Compose([v1.CenterCrop((112, 224))]),
        v1.Compose([v1.ToTensor(), v1.Normalize(MEAN, STD)]),
        v1.Compose([v1.Lambda(lambda image: image), v1.ToTensor(), v1.Normalize(MEAN, STD)]),
        v2.Compose([*floats, v2.Normalize(MEAN, STD), v2.ToDtype(torch.bfloat16)]),
    ]:
        assert shows_image(ImageRecordDataset(captioned, transform=steps))


def test_with_gluons_steps(mx, captioned):
    from gluon_records.gluon import ImageRecordDataset

    stock = mx.gluon.data.vision.transforms
    for module in (stock, T):
        steps = module.Compose([module.ToTensor(), module.Normalize(MEAN, STD)])
        assert shows_image(ImageRecordDataset(captioned).transform_first(steps))


def drawn_box(picture):
    rows, columns = np.nonzero(picture.any(axis=2))
    return [columns.min(), rows.min(), columns.max(), rows.max()]


@pytest.mark.parametrize("label", ["boxes", "objects"])
def test_boxes_are_drawn_where_the_steps_have_moved_them(tmp_path, label):
    black = encode(np.zeros((200, 400, 3), np.uint8))
    write_images(tmp_path / "a.rec", [black], [[2, 5, 3, 0.25, 0.25, 0.5, 0.75]])
    dataset = ImageRecordDataset(tmp_path / "a.rec", label=label)
    steps = T.Compose([T.CropResize(50, 0, 224, 200, (112, 100)), T.ToTensor()])
    page = Page(dataset.transform(steps).show())
    assert drawn_box(page.pictures[0]) == [50, 50, 150, 150]
    assert page.texts[1] == {"boxes": "boxes: class 3", "objects": "boxes: class 4"}[label]


def test_masks_and_keypoints_are_drawn(dataset, tmp_path):
    mask = np.zeros((112, 224), np.uint8)
    mask[20:60, 30:90] = 5
    write_images(tmp_path / "a.rec", [encode(0 * IMAGE)])
    write_images(tmp_path / "b.rec", [cv2.imencode(".png", mask)[1].tobytes()])
    page = Page(PairedRecordDataset(tmp_path / "a.rec", tmp_path / "b.rec").show())
    assert drawn_box(page.pictures[0]) == [30, 20, 89, 59] and page.texts[1] == "mask 0 5"

    target = {"boxes": np.array([[0, 0, 9, 9]]), "masks": mask[None] > 0}
    target["keypoints"] = np.array([[[150, 80, 2], [200, 80, 0]]])
    (shown,) = Page(dataset.transform(lambda image, label: (0 * image, target)).show(1)).pictures
    assert (shown[12:, :140].any(axis=2) == (mask > 0)[12:, :140]).all()
    assert tuple(shown[80, 150]) == KEYPOINT_COLOUR and not shown[70:90, 190:210].any()


def test_a_shards_members_are_shown(tmp_path):
    page = Page(ImageTarDataset(numbered_shards(tmp_path, [2, 2])).show(2))
    assert page.texts[4:] == [
        "sample 3",
        "label: 3",
        'json: {"twice": 6, "url": null}',
        f"txt: {caption(3)}",
    ]
    assert Page(ImageTarDataset(tmp_path / "train-001.tar", None).show(1)).texts[1] == "cls: 2"


def test_it_is_saved(dataset, tmp_path):
    odd = dataset.as_dict(x="image").transform(lambda one: {**one, "text": "\ud800\x1b" * 900})
    for sheet in (odd.show(), dataset.show()):
        for name in ("a.png", "a.JPG", "a.html"):
            sheet.save(tmp_path / name)
        assert (decode((tmp_path / "a.png").read_bytes())[6:118, 6:230] == IMAGE).all()
    assert CAPTIONS[1].split("\n")[0] in (tmp_path / "a.html").read_bytes().decode()
    with pytest.raises(ValueError, match=r"ends in \.png"):
        sheet.save(tmp_path / "a.pdf")


def test_what_cannot_be_shown_is_explained(dataset):
    with pytest.raises(TypeError, match="finds no image"):
        dataset.transform(lambda image, label: label).show()
    with pytest.raises(ValueError, match="no sample"):
        dataset.take(0).show()
    with pytest.raises(ValueError, match="count"):
        dataset.show(0)

"""The files that the manual's examples take for granted."""

import io
import json
import pickle
import tarfile

from .convert.conftest import put
from .support import encode, exr, floats, picture

CLASSES = "cat", "dog"
VOC_XML = (
    "<annotation><size><width>60</width><height>40</height></size><object><name>{}</name><bndbox>"
    "<xmin>5</xmin><ymin>5</ymin><xmax>35</xmax><ymax>30</ymax></bndbox></object></annotation>"
)


def write_data(folder):
    jpegs = [encode(picture(60, 40, number)) for number in range(20)]
    names = [f"{CLASSES[number % 2]}/{number}.jpg" for number in range(20)]
    for name, jpeg in zip(names, jpegs):
        put(folder / "photos" / name, jpeg)
        put(folder / "held_out" / name, jpeg)
    with tarfile.open(folder / "photos.tar", "w") as archive:
        archive.add(folder / "photos", "photos")
    put(folder / "lfw.bin", pickle.dumps((jpegs, [True] * 10)))
    put(folder / "aerial/fields/0.jpg", encode(picture(2400, 1800)))
    for seed, name in enumerate(["noisy", "clean"]):
        planes = floats(200, 150, seed).transpose(2, 0, 1)
        put(folder / name / "scene.exr", exr(dict(zip("RGB", planes))))
    _write_masks(folder, jpegs)
    _write_coco(folder, names)
    _write_voc(folder / "VOC2007", jpegs)
    _write_whole_coco(folder / "coco", jpegs)
    _write_yolo(folder / "yolo", jpegs)
    _write_shards(folder / "laion")


def _captioned(numbers):
    """A JPEG and a caption for each number. The images are wide, tall and square."""
    for number in numbers:
        width, height = [(60, 40), (40, 60), (48, 48)][number % 3]
        yield encode(picture(width, height, number)), f"a photo of a {CLASSES[number % 2]}"


def _write_shards(folder):
    """With img2dataset's members."""
    folder.mkdir()
    for shard in range(2):
        with tarfile.open(folder / f"{shard:05}.tar", "w") as archive:
            for row, (jpeg, caption) in enumerate(_captioned(range(10 * shard, 10 * shard + 10))):
                facts = json.dumps({"similarity": 0.25 + row / 100})
                members = {"jpg": jpeg, "json": facts.encode(), "txt": caption.encode()}
                for ending, content in members.items():
                    header = tarfile.TarInfo(f"{shard:05}{row:04}.{ending}")
                    header.size = len(content)
                    archive.addfile(header, io.BytesIO(content))


def write_parquet(folder):
    """A dataset as it lies on Hugging Face's Hub."""
    import datasets

    jpegs, captions = zip(*_captioned(range(12)))
    columns = {"image": [{"bytes": jpeg, "path": None} for jpeg in jpegs], "caption": captions}
    table = datasets.Dataset.from_dict(columns).cast_column("image", datasets.Image())
    (folder / "hub/data").mkdir(parents=True)
    table.to_parquet(folder / "hub/data/train-00000-of-00001.parquet")


def write_clip(folder):
    """A tiny CLIP with random weights, and CLIP's own kind of tokenizer with a few words."""
    from transformers import CLIPConfig, CLIPModel, CLIPTokenizer

    captions = [caption for _, caption in _captioned(range(2))]
    tokenizer = CLIPTokenizer(model_max_length=77).train_new_from_iterator(captions, 300)
    tokenizer.save_pretrained(folder / "clip")
    layers = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    layers["num_hidden_layers"] = 1
    special = ("bos_token_id", "eos_token_id", "pad_token_id")
    tokens = {name: getattr(tokenizer, name) for name in special}
    text = {**layers, **tokens, "vocab_size": len(tokenizer)}
    CLIPModel(CLIPConfig(text_config=text, vision_config=layers)).save_pretrained(folder / "clip")


def _write_masks(folder, jpegs):
    for number, jpeg in enumerate(jpegs):
        mask = encode(picture(60, 40, number)[..., 0] // 64, ".png")
        put(folder / f"masks/{number}.png", mask)
        put(folder / f"leftImg8bit/train/ulm/{number}_leftImg8bit.jpg", jpeg)
        put(folder / f"gtFine/train/ulm/{number}_gtFine_labelIds.png", mask)


def _write_coco(folder, names):
    annotations = {
        "categories": [{"id": number, "name": name} for number, name in enumerate(CLASSES)],
        "images": [{"id": number, "file_name": name} for number, name in enumerate(names)],
        "annotations": [
            {"image_id": number, "category_id": number % 2, "bbox": [5, 5, 30, 25]}
            for number in range(len(names))
        ],
    }
    put(folder / "annotations/instances_val2017.json", json.dumps(annotations).encode())


def _write_whole_coco(folder, jpegs):
    """In COCO's own layout, with outlines and keypoints, and with gaps between the ids."""
    categories = [{"id": 17 + 2 * number, "name": name} for number, name in enumerate(CLASSES)]
    shape = {
        "bbox": [5, 5, 30, 25],
        "segmentation": [[5, 5, 35, 5, 20, 30]],
        "keypoints": [5, 5, 2, 35, 5, 2, 20, 30, 1],
        "area": 375,
        "iscrowd": 0,
    }
    for split, ids in [("train2017", range(1, 9)), ("val2017", range(11, 15))]:
        images = [{"id": n, "file_name": f"{n}.jpg", "width": 60, "height": 40} for n in ids]
        objects = [
            {"id": n, "image_id": n, "category_id": categories[n % 2]["id"], **shape} for n in ids
        ]
        coco = {"info": {}, "categories": categories, "images": images, "annotations": objects}
        put(folder / f"annotations/instances_{split}.json", json.dumps(coco).encode())
        for number in ids:
            put(folder / split / f"{number}.jpg", jpegs[number])


def _write_yolo(folder, jpegs):
    for split, numbers in [("train", range(8)), ("val", range(8, 12))]:
        for number in numbers:
            put(folder / f"images/{split}/{number}.jpg", jpegs[number])
            put(folder / f"labels/{split}/{number}.txt", b"%d 0.4 0.5 0.5 0.6\n" % (number % 2))
    put(folder / "data.yaml", b"train: images/train\nval: images/val\nnames: [cat, dog]\n")


def _write_voc(folder, jpegs):
    for number, jpeg in enumerate(jpegs[:4]):
        put(folder / f"JPEGImages/{number}.jpg", jpeg)
        put(folder / f"Annotations/{number}.xml", VOC_XML.format(CLASSES[number % 2]).encode())
    put(folder / "ImageSets/Main/trainval.txt", b"0\n1\n")
    put(folder / "ImageSets/Main/test.txt", b"2\n3\n")

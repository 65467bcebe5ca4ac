"""Loads a .rec through every kind of kernel, and prints what it used and a digest of the batches.

    python job.py FILE.rec [MODULE ...]

The modules are imported first, in their order. `global-mxnet` also makes MXNet's symbols global.
"""

import ctypes
import hashlib
import importlib
import io
import json
import sys

import numpy as np


def import_in_order(names):
    for name in names:
        if name.endswith("mxnet"):
            vars(np).setdefault("bool", bool)
        module = importlib.import_module(name.removeprefix("global-"))
        if name == "global-mxnet":
            ctypes.CDLL(module.libinfo.find_lib_path()[0], ctypes.RTLD_GLOBAL)


def decoded_by_neighbours(jpeg):
    """The sum of the pixels that each of the other libraries decodes."""
    import cv2  # not at the top, which would fix the order of the imports

    data = np.frombuffer(jpeg, np.uint8).copy()
    images = {"cv2": cv2.imdecode(data, 1)}
    if pillow := sys.modules.get("PIL.Image"):
        images["PIL.Image"] = pillow.open(io.BytesIO(jpeg))
    if vision := sys.modules.get("torchvision"):
        images["torchvision"] = vision.io.decode_jpeg(sys.modules["torch"].from_numpy(data))
    if mxnet := sys.modules.get("mxnet"):
        images["mxnet"] = mxnet.image.imdecode(jpeg).asnumpy()
    return {name: int(np.asarray(image).sum()) for name, image in images.items()}


def main(path, *modules):
    import_in_order(modules)
    from gluon_records import DataLoader, ImageRecordDataset, RecordFileDataset, native, recordio
    from gluon_records import transforms as T

    tensor = [T.ToTensor(), T.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
    crop = T.RandomResizedCrop(64, interpolation="bicubic", antialias=True)
    recipes = [
        [T.RandomResizedCrop(64), T.RandomFlipLeftRight(), *tensor],
        [T.Resize(72, keep_ratio=True), T.CenterCrop(64)],
        [crop, T.RandAugment(style="timm"), *tensor, T.RandomErasing()],
        [crop, T.RandomColorJitter(0.4, 0.4, 0.4, 0.1), T.GaussianBlur(), T.RandomAffine(20)],
    ]
    digest = hashlib.sha256()
    for steps in recipes:
        dataset = ImageRecordDataset(path).transform_first(T.Compose(steps))
        for data, label in DataLoader(dataset, 8, shuffle=True, seed=0):
            digest.update(data.tobytes() + label.tobytes())
    report = {
        "digest": digest.hexdigest(),
        "extension": native.core.__file__,
        "own_huffman": native.core.OWN_HUFFMAN,
        "libraries": [native.core.LIBJPEG_TURBO, native.core.CRC_LIBRARY],
        "neighbours": decoded_by_neighbours(recordio.unpack(RecordFileDataset(path)[0])[1]),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main(*sys.argv[1:])

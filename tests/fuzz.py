"""Loads mutated images, fields, records, tars and indexes: python -m tests.fuzz COUNT [SEED].

Each has to give a RecordError, or pixels that depend on nothing but its own bytes: not on its
neighbours, on a cache or on seek points. A PNG has to give what OpenCV or Pillow makes of it.
`make sanitize` runs this under AddressSanitizer and UBSan.
"""

import logging
import math
import random
import sys
import tempfile
import warnings
import zlib
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np

from gluon_records import DataLoader, ImageRecordDataset, RecordError, native, recordio
from gluon_records import transforms as T
from gluon_records.inspect.field_check import fields_problem
from gluon_records.records.fields import encode_fields
from gluon_records.records.framing import frame
from gluon_records.sources import seek_index

from .images import png_writer
from .images.test_decoding import KINDS, jpeg, many_formats
from .images.test_png import COLOUR_SPACES, MIXED, TEXTS, check_as_libraries
from .images.test_webcam import padded
from .native.test_inflate import check_as_zlib, random_stream
from .records.annotated import SIZE, annotated_record, annotation, label_of, with_fields
from .support import (
    MAGIC,
    banded,
    by_pillow,
    encode,
    noise,
    npy,
    picture,
    write_images,
    write_payloads,
)
from .tars.fuzz import index_round, member_round, tar_round

ROUND, ROUNDS_BETWEEN_PATCHES, ROUNDS_BETWEEN_TARS = 40, 10, 4
WORDS = [b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xff\xd9", b"\xff\xda", b"\xff\xd0", b"\0\1", MAGIC]
NUMBERS = [kind(n).tobytes() for kind in (np.float32, np.float64) for n in (-1e17, 1e30, np.inf)]
RECIPES = [
    [T.RandomResizedCrop((21, 13)), T.RandomFlipLeftRight(), T.ToTensor(), T.Normalize(0.5)],
    [T.RandomFlipTopBottom(), T.Resize((40, 33)), T.RandomCrop(24, pad=30), T.Cast("float16")],
    [T.RandomCrop((9, 17))],
    [T.RandomResizedCrop((7, 30), antialias=True), T.RandomCrop(20, pad=25), T.ToTensor()],
    [T.Resize(19), T.RandomColorJitter(9, 9, 9, 9), T.RandomLighting(1000)],
    [T.RandomCrop(1), T.Resize(8), T.Cast("float64")],
]


def originals():
    sizes = [(1, 1), (17, 9), (50, 41)]
    jpegs = [
        jpeg(draw(*size), kind, progressive, restart)
        for kind in KINDS
        for size in sizes
        for draw, progressive, restart in [
            (noise, False, 0),
            (picture, True, 0),
            (picture, False, 2),
        ]
    ]
    jpegs += [padded(jpeg(noise(50, 41), kind, False, 1), range(18)) for kind in KINDS[:3]]
    # The Huffman decoder's lanes need a scan of 2 kB, and take 32 kB at a time.
    jpegs += [jpeg(banded(160, 96), kind, False, restart) for kind in KINDS for restart in (0, 50)]
    jpegs += [by_pillow(banded(200, 160), "JPEG", quality=100, subsampling=0, optimize=True)] * 2
    arrays = [npy(noise(17, 9)), npy(np.asfortranarray(noise(5, 9, channels=1)[..., 0]))]
    return jpegs + list(many_formats().values()) + arrays * 2


def original_pngs():
    pngs = [by_pillow(banded(70, 96), "PNG"), encode(banded(70, 96), ".png")] * 4  # for lanes
    for colours, depth in png_writer.TYPES:
        extras = [*COLOUR_SPACES[:1], *png_writer.transparency(colours), *TEXTS[:2]]
        for patch, options in [(1, {}), (30, {"before": extras}), (2, {"interlaced": True})]:
            samples = png_writer.random_samples(colours, depth, 50, 41, patch=patch)
            pngs.append(png_writer.png(samples, colours, depth, MIXED, **options))
    return pngs


def large_originals():
    """Just large enough for seek points, with rows of MCUs that are long enough for lanes."""
    image = banded(2100, 500)
    return [jpeg(image, kind, False, restart) for kind, restart in zip(KINDS, [0, 0, 1, 100] * 3)]


def mutated(data, rng):
    result = bytearray(data)
    while result == data:
        for _ in range(rng.choice([1, 1, 2, 5])):
            # Headers and tables are few bytes, but decide the most.
            at = rng.randrange(min(len(result), rng.choice([40, 200, 700, 10**6])) + 1)
            size, word = rng.randint(1, 30), rng.choice(WORDS)
            span, replacement = rng.choice(
                [
                    (1, rng.randbytes(1)),
                    (
                        1,
                        bytes([rng.choice([1, 2, 3, 4, 0x11, 0x12, 0x22, 0x31, 0x41, 0xC2, 0xC9])]),
                    ),
                    (1, bytes(byte ^ 1 << rng.randrange(8) for byte in result[at : at + 1])),
                    (len(word), word),
                    (size, b""),
                    (0, result[at : at + size]),
                    (rng.choice([size, len(result)]), rng.randbytes(size)),
                ]
            )
            result[at : at + span] = replacement
    return bytes(result)


def mutated_png(png, rng):
    """With the right CRCs, or nearly every mutation would end at those."""
    chunks = png_writer.chunks_of(png)
    at, other = rng.randrange(len(chunks)), rng.randrange(len(chunks))
    name, data = chunks[at]
    way = rng.choice(["bytes", "bytes", "header", "rows", "rows", "order"])
    if way == "rows":
        data = zlib.decompress(b"".join(data for name, data in chunks if name == b"IDAT"))
        rows = mutated(data, rng).ljust(len(data), b"\0")[: len(data)]
        leading = [chunk for chunk in chunks[:-1] if chunk[0] != b"IDAT"]
        chunks = [*leading, (b"IDAT", zlib.compress(rows)), chunks[-1]]
    elif way == "header":
        header = bytearray(chunks[0][1])
        header[rng.choice([3, 7, 8, 9, 12])] = rng.choice([0, 1, 2, 3, 4, 6, 8, 16, 25, 49, 100])
        chunks[0] = b"IHDR", bytes(header)
    elif way == "order":
        chunks.insert(other, chunks.pop(at) if rng.random() < 0.5 else chunks[at])
    else:
        chunks[at] = name, mutated(data, rng)
    return png_writer.joined(chunks)


def png_round(pngs, rng):
    """Returns the mutated PNGs, each of which has given what the libraries make of it."""
    changed = [mutated_png(png, rng) for png in rng.sample(pngs, ROUND // 4)]
    for png in changed:
        check_as_libraries(png, max_pixels=1 << 20)
    data, stream = random_stream(np.random.default_rng(rng.getrandbits(32)), 20_000)
    for _ in range(ROUND // 4):
        check_as_zlib(mutated(stream, rng).ljust(6), len(data) - 1)
    return changed


def epoch(dataset, batch_size, workers):
    """The images, and how many were refused."""
    loader = DataLoader(
        dataset, batch_size, num_workers=workers, seed=0, on_error="skip", max_skipped=99
    )
    return np.concatenate([data for data, _ in loader]), len(loader.skipped)


def patch_round(path, images, rng):
    write_images(path, [*(mutated(image, rng) for image in rng.sample(images, 5)), images[0]])
    crop = T.RandomCrop((rng.randint(1, 1500), rng.randint(1, 80)))
    runs = []
    for least in (0, math.inf):  # with seek points, and without
        with mock.patch.object(seek_index, "LEAST_MEAN_RECORD", least):
            dataset = ImageRecordDataset(path, max_pixels=1 << 22)
        runs.append(epoch(dataset.sample([*range(6)] * 4).transform(crop), 8, 2)[0])
    assert np.array_equal(*runs), "seek points change a sample"


def one_round(path, images, rng, tally, ready=()):
    """`ready` are images that have been mutated already."""
    frames = []
    for key in range(ROUND):
        image, header = rng.choice(images), (0, [key] * rng.randrange(3) or key, key, 0)
        if key < len(ready):
            frames.append(frame(recordio.pack(header, ready[key])))
        elif rng.random() < 0.85:
            frames.append(frame(recordio.pack(header, mutated(image, rng))))
        else:
            record = mutated(frame(recordio.pack(header, image)), rng)
            frames.append(record + bytes(-len(record) % 4))
    frames.append(frame(recordio.pack((0, 0, ROUND, 0), images[0])))
    offsets = np.cumsum([0, *map(len, frames)])
    index = "".join(f"{key}\t{offsets[key]}\n" for key in range(len(frames))).encode()
    path.write_bytes(b"".join(frames))
    for text in (mutated(index, rng), index):
        path.with_suffix(".idx").write_bytes(text)
        try:
            dataset = ImageRecordDataset(
                path,
                rng.choice([1, 1, 0]),
                label="class",
                exif=rng.random() < 0.3,
                decode=rng.choice(["exact", "scaled"]),
                max_pixels=1 << 20,
                strict=rng.random() < 0.6,
            )
        except RecordError:
            dataset = None
    if dataset is None:
        tally["files refused"] += 1
        return
    dataset = dataset.transform(T.Compose(rng.choice(RECIPES)))
    expected, refused = epoch(dataset, len(frames), 0)
    cached = dataset.cache(rng.choice([1 << 16, 1 << 22])) if rng.random() < 0.3 else None
    for other in [dataset] if cached is None else [cached, cached]:
        assert np.array_equal(epoch(other, 1, 2)[0], expected), (
            "a sample depends on its neighbours, on the cache, or on unset memory"
        )
    tally["refused"] += refused
    tally["decoded"] += ROUND - refused


def mutated_fields(rng):
    """Most keep their length, since any other is refused at once."""
    fields = encode_fields({"objects": annotation(crowd=1), "image_id": rng.choice([7, "a", [{}]])})
    if rng.random() < 0.2:
        return mutated(fields, rng)
    word = rng.choice([*WORDS[:2], rng.randbytes(4), rng.randbytes(1), *NUMBERS])
    at = rng.randrange(len(fields) - len(word))
    return fields[:at] + word + fields[at + len(word) :]


def fields_round(path, rng):
    """Mutated stored fields give a RecordError or a target, and change no other sample's."""
    image, label = encode(picture(*SIZE)), label_of(annotation())
    payloads = [annotated_record(annotation(crowd=1), image=image)] * (ROUND + 1)
    payloads[1::2] = [with_fields(image, mutated_fields(rng), label) for _ in payloads[1::2]]
    keys = rng.sample(["iscrowd", "area", "masks", "keypoints"], rng.randrange(5))
    dataset = ImageRecordDataset(write_payloads(path, payloads), label="objects", target_keys=keys)
    dataset = dataset.transform(T.Compose([T.CenterCrop(40), T.Resize(24)]))
    loader = DataLoader(dataset, len(payloads), seed=0, on_error="skip", max_skipped=99)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        ((_, targets),) = loader
        found = [fields_problem(payload) for payload in payloads]
    assert not any(found[::2])
    for target in targets[::2]:
        for key in target.keys() - {"image_id"}:
            assert np.array_equal(target[key], targets[0][key]), "a target depends on another"


def fuzz(count, seed=0):
    rng, images, tally = random.Random(seed), originals(), Counter()
    large = large_originals() if native.core else None
    pngs = original_pngs()
    images += pngs[::4]
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* stops before the end")
        while tally["refused"] + tally["decoded"] < count:
            ready = png_round(pngs, rng) if native.core else ()
            one_round(Path(folder, "fuzz.rec"), images, rng, tally, ready)
            fields_round(Path(folder, "fields.rec"), rng)
            if rng.randrange(ROUNDS_BETWEEN_TARS) == 0:
                tar_round(Path(folder, "fuzz.tar"), rng, mutated, tally)
                index_round(Path(folder, "fuzz.tar"), rng, mutated, tally)
                member_round(rng, mutated)
            if large and rng.randrange(ROUNDS_BETWEEN_PATCHES) == 0:
                patch_round(Path(folder, "patches.rec"), large, rng)
    return tally


if __name__ == "__main__":
    assert native.core, "the C extension was not built"
    logging.disable()
    print(dict(fuzz(*map(int, sys.argv[1:]))))

"""Files of numbered images whose stored fields spell the same numbers."""

from gluon_records import recordio
from gluon_records.cli import main
from gluon_records.records.fields import encode_fields, id2_for

from ..support import as_numpy, numbered_image, numbers_in, overwrite, write_payloads

COUNT = 24


def fields_of(number):
    return {
        "caption": f"Ünï 猫 {number:03}",
        "captions": [f"{number} {which}" for which in range(2 + number // 12)],
        "count": number,
        "score": number if number < COUNT - 1 else number + 0.5,  # whole but for the last
        "rare": None if number == COUNT - 2 else number,
        "even": number % 2 == 0,
        "meta": {"id": number},
    }


def write_fields(path, images, fields, labels=None, *, checksums=True):
    """A sample whose `fields` are None stores none."""
    payloads = []
    for key, (image, own) in enumerate(zip(images, fields)):
        tail = b"" if own is None else encode_fields(own)
        label = key if labels is None else labels[key]
        payloads.append(recordio.pack((0, label, key, id2_for(tail) if tail else 0), image + tail))
    write_payloads(path, payloads)
    if checksums:
        assert main(["checksum", str(path)]) == 0
    return path


def captioned_rec(path, first=0, count=COUNT, **options):
    numbers = range(first, first + count)
    images = list(map(numbered_image, numbers))
    return write_fields(path, images, map(fields_of, numbers), numbers, **options)


def damage(path, old, new):
    """Replace bytes that are in the file once."""
    data = path.read_bytes()
    assert data.count(old) == 1 and len(old) == len(new)
    overwrite(path, data.index(old), new)


def checked_numbers(batches):
    """An epoch's numbers, once it is certain that each image came with its own caption."""
    found = []
    for batch in batches:
        numbers = numbers_in(batch["pixels"]).tolist()
        assert batch["text"] == [fields_of(number)["caption"] for number in numbers]
        if "labels" in batch:
            assert as_numpy(batch["labels"]).tolist() == numbers
        found += numbers
    return found

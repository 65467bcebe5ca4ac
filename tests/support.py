"""Data and checks that many tests share."""

import io
import os
import subprocess
import sys
import textwrap
import time
import traceback
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from gluon_records import recordio

ROOT = Path(__file__).parent.parent
MAGIC = b"\x0a\x23\xd7\xce"


def outside_files(pattern):
    """Files that other software wrote, from a folder beside the checkout, if there is one."""
    import pytest  # not at the top, since many scripts import this module

    found = sorted((ROOT.parent / "shared").glob(pattern))
    if not found:
        pytest.skip(f"no {pattern} in ../shared")
    return found


def noise(width, height, seed=0, channels=3):
    return np.random.RandomState(seed).randint(0, 256, (height, width, channels), np.uint8)


def picture(width, height, seed=0):
    """Smooth, so that it comes through JPEG nearly unchanged."""
    return cv2.resize(noise(4, 4, seed), (width, height), interpolation=cv2.INTER_CUBIC)


def banded(width, height, seed=0):
    """Flat, smooth and noisy bands, which take very different numbers of bits in a JPEG."""
    image, rows = picture(width, height, seed), np.arange(height) // 24 % 4
    image[rows == 1], image[rows > 1] = 200, noise(width, height, seed)[rows > 1]
    return image


def photographs(count):
    """RGB photographs from beside the checkout, or else drawn ones with edges and grain."""
    paths = sorted((ROOT.parent / "shared" / "photos").glob("*"))
    if paths:
        return [decode(path.read_bytes()).copy() for path in paths[:: len(paths) // count][:count]]
    drawn = []
    for seed in range(count):
        size = [(500, 375), (333, 500), (320, 240)][seed % 3]
        blocks = cv2.resize(noise(9, 7, seed), size, interpolation=cv2.INTER_NEAREST)
        drawn.append(picture(*size, seed) // 2 + blocks // 3 + noise(*size, seed) // 8)
    return drawn


def encode(rgb, extension=".jpg", *options):
    bgr = rgb[..., ::-1] if rgb.ndim == 3 else rgb
    return cv2.imencode(extension, bgr, list(options))[1].tobytes()


def decode(data, flag=1):
    image = cv2.imdecode(np.frombuffer(data, np.uint8), flag | cv2.IMREAD_IGNORE_ORIENTATION)
    return image[..., ::-1] if flag else image[..., None]


def by_pillow(image, kind, **options):
    buffer = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(
        buffer, kind, **options
    )
    return buffer.getvalue()


def npy(array, **options):
    buffer = io.BytesIO()
    np.save(buffer, array, **options)
    return buffer.getvalue()


def exr(planes):
    """From channel names to 2-D arrays."""
    import OpenEXR

    buffer = io.BytesIO()
    header = {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}
    OpenEXR.File(header, {name: plane.copy() for name, plane in planes.items()}).write(buffer)
    return buffer.getvalue()


def floats(width, height, seed=0, channels=3):
    return np.random.RandomState(seed).normal(0, 500, (height, width, channels)).astype(np.float32)


def write_payloads(path, payloads, keys=None):
    path = Path(path)
    key_type = type(keys[0]) if keys else int
    with recordio.MXIndexedRecordIO(path.with_suffix(".idx"), path, "w", key_type) as writer:
        for number, payload in enumerate(payloads):
            writer.write_idx(keys[number] if keys else number, payload)
    return path


def write_images(path, images, labels=None, keys=None):
    labels = range(len(images)) if labels is None else labels
    ids = keys or range(len(images))
    payloads = [recordio.pack((0, y, i, 0), x) for x, y, i in zip(images, labels, ids)]
    return write_payloads(path, payloads, keys)


def numbered_image(number, size=32):
    """Its corners spell the number, in a way that survives JPEG, flips and mild crops."""
    image = np.empty((size, size, 3), np.uint8)
    image[...] = [16 * (number % 16) + 8, 16 * (number // 16 % 16) + 8, 16 * (number // 256) + 8]
    image[size // 2 - 2 : size // 2 + 2, 8:16] = noise(8, 4, number)[: size // 2 + 2, : size - 8]
    return encode(image, ".jpg", cv2.IMWRITE_JPEG_QUALITY, 98)


def numbered_rec(path, count, first=0, size=32):
    numbers = range(first, first + count)
    return write_images(path, [numbered_image(n, size) for n in numbers], numbers)


def as_numpy(array):
    return array.asnumpy() if hasattr(array, "asnumpy") else np.asarray(array)


def numbers_in(images):
    """Reads the numbers back from HWC images, or from CHW ones that ToTensor made."""
    images = as_numpy(images)
    corners = images[..., 0, 0] * 255 if images.dtype.kind == "f" else images[..., 0, 0, :]
    return (corners // 16).astype(int) @ [1, 16, 256]


def checked_labels(loader):
    """One epoch's labels, once it is certain that each came with its own pixels."""
    labels = []
    for data, label in loader:
        assert numbers_in(data).tolist() == as_numpy(label).tolist()
        labels += as_numpy(label).astype(int).tolist()
    return labels


def same_batches(these, those):
    these, those = list(these), list(those)
    return len(these) == len(those) > 0 and all(
        np.array_equal(as_numpy(a), as_numpy(b))
        for this, that in zip(these, those)
        for a, b in zip(this, that)
    )


def offsets_of(path):
    return [int(line.split()[1]) for line in path.with_suffix(".idx").read_text().splitlines()]


def overwrite(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


def start_script(folder, source, *arguments, **options):
    script = Path(folder) / "script.py"
    script.write_text(textwrap.dedent(source))
    paths = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)]))
    return subprocess.Popen(
        [sys.executable, str(script), *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, "PYTHONPATH": paths},
        **options,
    )


def run_script(folder, source, *arguments, status=0, **options):
    with start_script(folder, source, *arguments, **options) as process:
        try:
            out, err = process.communicate(timeout=200)
        finally:
            process.kill()
    assert process.returncode == status, err
    return out, err


def in_fork(check):
    """Whether `check` returns something true in a forked child."""
    if not hasattr(os, "fork"):
        sys.modules["pytest"].skip("Windows has no fork")
    pid = os.fork()
    if pid == 0:
        status = 1
        try:
            status = 0 if check() else 1
        except BaseException:
            os.write(2, traceback.format_exc().encode())
        finally:
            os._exit(status)
    return os.waitpid(pid, 0)[1] == 0


def eventually(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def pretend_cores(monkeypatch, count):
    """Make the process seem to have that many cores, and no quota."""
    monkeypatch.setattr("gluon_records.base.cores._allowed", lambda pid: count)
    monkeypatch.setattr("gluon_records.base.cores.container_quota", lambda root: count)

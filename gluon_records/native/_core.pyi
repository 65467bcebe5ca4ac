from typing import Any

from numpy.typing import NDArray

# Every array is C-contiguous. File numbers, offsets and sizes are int64. structs.py has the rest.
_Array = NDArray[Any]
# As LentFiles in storage/interface.py.
_Files = tuple[_Array, bytes, object, tuple[_Array, tuple[Any, ...]] | None, _Array | None]
# For each: a PackedPlan, a slot of it, and the array that the result fills.
_Views = tuple[tuple[Any, int, _Array], ...]
# How many reads to make at once, and one int64: the threads that the process may still start.
_Readers = tuple[int, _Array]

LAYOUT: dict[str, int]
LIBJPEG_TURBO: str  # the version that it was built against
CRC_LIBRARY: str  # "libdeflate" or "zlib"
KERNEL_TABLES: list[str]  # that this processor can run, from "portable" to the quickest
OWN_HUFFMAN: bool  # False if another library stands in for that one

def read_ranges(
    lent: _Files, files: _Array, offsets: _Array, sizes: _Array, block: _Array, /
) -> list[int]:
    """Read the ranges into `block`, back to back. Returns the slots that were not read."""

def hold_ranges(
    lent: _Files, ranges: _Array, block: memoryview, readers: _Readers, /
) -> tuple[list[int], float]:
    """Read rows of (file, offset, size, place in `block`), many at once and begun in their order.

    Returns the slots that were not read, and the sum of the reads' times in seconds.
    """

def hold_pages(
    folders: bytes, ranges: _Array, block: memoryview, readers: _Readers, /
) -> tuple[list[int], float]:
    """As `hold_ranges`, from the download cache. A damaged page fails its range.

    A row is (place in `folders`, salt, first page, number of pages, place in `block`). Each folder
    ends with a separator and a NUL.
    """

def prefetch(lent: _Files, files: _Array, offsets: _Array, sizes: _Array, /) -> list[int]:
    """Ask the kernel to start reading the ranges."""

def read_records(
    lent: _Files,
    files: _Array,
    offsets: _Array,
    limits: _Array,
    block: _Array,
    refs: _Array,
    probe: bool,
    exif: int,
    /,
) -> list[int]:
    """As gr_read_record for each, back to back, and fill `refs`. Returns the slots not read."""

def probe_images(
    lent: _Files, files: _Array, offsets: _Array, lengths: _Array, found: _Array, exif: int, /
) -> list[int]:
    """Fill `found` with each plain image's width, height and kind. Returns the others' slots."""

def crc32_blocks(data: bytes | memoryview | _Array, block_size: int, sums: _Array, /) -> None:
    """Fill `sums`, of uint32, with the CRC-32 of each block. The last one may be short."""

def parse_index(text: bytes, keys: _Array, offsets: _Array, /) -> int:
    """Parse lines of two plain numbers and return their count, or -1 at any other line."""

def scan_tar(
    lent: _Files, file: int, start: int, found: _Array, names: _Array, /
) -> tuple[int, int, int]:
    """As gr_list_tar. Returns the rows of `found`, the bytes of `names`, and where it stopped."""

def render(
    image: bytes | _Array,
    is_encoded: bool,
    width: int,
    height: int,
    views: _Views,
    lenient: bool = False,
    is_mask: bool = False,
    /,
) -> tuple[str, bool] | None:
    """Render one encoded image, or HWC levels, into every view.

    Returns the damage, if there is any, and whether `lenient` would have gone on past it.
    """

def transcode_jpeg(image: bytes, width: int, height: int, /) -> bytes | str:
    """A progressive JPEG as a baseline one without metadata, or the reason why there is none."""

def rasterise(outlines: tuple[_Array, ...], limits: _Array, masks: _Array, /) -> None:
    """As `rasterise` in images/outlines.py, into masks with a last axis of 1."""

def start_pool(size: int, /) -> object:
    """Start threads that work on what is submitted, until they are stopped or dropped."""

def stop_pool(pool: object, seconds: float, /) -> None:
    """Threads that have not ended by then are left behind."""

def submit(
    pool: object | None, job: tuple[Any, ...], images: tuple[Any, ...], /
) -> tuple[object, list[int]]:
    """Start a `Job` on its `NativeImages`. Without a pool it runs in `wait`.

    With a `Tiling` among those, the job's images are canvases.

    Returns a handle, whose dropping cancels the job, and the images that will not be begun.
    """

def wait(handle: object, seconds: float, /) -> tuple[list[int], float, float] | None:
    """The images not done, and the time for reading and for the rest. None if it has not ended."""

def use_kernels(name: str, /) -> None:
    """Choose one of `KERNEL_TABLES`, in place of the last, for the whole process."""

def lend(array: _Array, type_code: int, /) -> int:
    """Return the address of a DLManagedTensor that keeps `array` alive until it is deleted."""

def reclaim() -> None:
    """Let go of the lent arrays whose tensors have been deleted."""

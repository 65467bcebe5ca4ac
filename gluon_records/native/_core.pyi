from typing import Any

from numpy.typing import NDArray

# Every array is C-contiguous. Spans, plans, offsets, sizes and counts are int64.
_Array = NDArray[Any]
# plans, tones, channels, planar, table, formulas, out
_Run = tuple[Any, ...]

MESSAGE_SIZE: int
LIBJPEG_TURBO: str

def probe(block: _Array, spans: _Array, found: _Array, messages: _Array, /) -> None:
    """Write width, height and components, or a message, for each span that starts as a JPEG."""

def render(block: _Array, spans: _Array, run: _Run, messages: _Array, cursor: _Array, /) -> None:
    """Render each span that is not empty into its row of `out`, or write its message.

    Threads that pass the same `cursor`, a zero at first, share the images between them.
    """

def start_crew(size: int, /) -> object:
    """Start threads that read and render what is submitted, until they are stopped or dropped."""

def stop_crew(crew: object, seconds: float = 10, /) -> None:
    """Threads that have not ended by then are left behind."""

def submit(crew: object, places: _Array, run: _Run, files: object, /) -> object:
    """Queue the run. The job that is returned keeps `files` alive, and dropping it cancels it."""

def wait(job: object, seconds: float, /) -> tuple[bool, float, float] | None:
    """Whether all was sound, and the time for reading and rendering. None if it has not ended."""

def use_vectors(wanted: bool, /) -> bool:
    """Choose the vector kernels or the portable ones, and say whether the former are in use."""

def read_spans(fd: int, offsets: _Array, sizes: _Array, block: _Array, got: _Array, /) -> None:
    """Read the spans into `block`, back to back, and note in `got` how much of each came."""

def expect_spans(fd: int, offsets: _Array, sizes: _Array, /) -> None:
    """Ask the kernel to start reading the spans."""

def locate(places: _Array, heads: _Array, /) -> None:
    """Complete each gr_place of src/place.h, and copy the start of its payload to `heads`."""

def parse_index(text: bytes, keys: _Array, offsets: _Array, /) -> int:
    """Parse lines of two plain numbers and return their count, or -1 at any other line."""

def lend(array: _Array, type_code: int, /) -> int:
    """Return the address of a DLManagedTensor that keeps `array` alive until it is deleted."""

def reclaim() -> None:
    """Let go of the lent arrays whose tensors have been deleted."""

"""The gluon-records command. It parses and prints; the work is in `convert` and `inspect`."""

from __future__ import annotations

import errno
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence

import cv2

from .. import __version__
from ..errors import InputError, MissingExtra, RecordError
from . import checksum, extract, im2rec, info, pack, reindex, show, verify
from .parsing import Parser, note, print_error


def _parser() -> Parser:
    description = "Make, check and look into .rec files and tar shards."
    parser = Parser(prog="gluon-records", description=description)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (pack, im2rec, info, verify, checksum, reindex, extract, show):
        command.add_parser(commands)
    return parser


def _prepare_process() -> None:
    warnings.showwarning = lambda message, *details, **more: note(str(message))
    cv2.setNumThreads(0)  # there is an image for every core already
    # The files that OpenCV would log about are reported by name.
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    _prepare_process()
    # As an exception, so that half-written output is cleared away.
    on_terminate = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        status = options.run(options)
        sys.stdout.flush()
        return int(status)
    except (InputError, MissingExtra, RecordError) as error:
        print_error(str(error))
    except MemoryError as error:
        print_error(f"{str(error) or 'out of memory'}. Free some, or use fewer workers.")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        name = f"{error.filename}: " if error.filename else ""
        remedy = "the storage" if error.errno == errno.EIO else "the path and its permissions"
        # Windows has several wordings of its own for this one.
        reason = os.strerror(errno.ENOENT) if error.errno == errno.ENOENT else error.strerror
        print_error(f"{name}{reason or error}. Check {remedy}.")
    except KeyboardInterrupt:
        return 130
    finally:
        # A pool that is forked later would inherit it, and could then miss its terminate().
        signal.signal(signal.SIGTERM, on_terminate)
    return 1

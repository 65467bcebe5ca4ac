"""What the subcommands share: argument types, and printing."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Any, Callable, NoReturn

from tqdm import tqdm

from ..base.messages import printable
from ..images.encoded import MAX_PIXELS
from ..storage.urls import is_url

_FLAGS = {
    "(index=)": "(--index)",
    "index='indexes/'": "--index indexes/",
    "ImageTarDataset's image=, such as image='left.jpg'": "--image, such as --image left.jpg",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        print_error(f"{message}. See {self.prog} --help.")
        sys.exit(2)


def say(text: str) -> None:
    print(printable(text))


def note(text: str) -> None:
    tqdm.write(printable(text), sys.stderr)


def print_error(text: str) -> None:
    for line in f"error: {with_flags(text)}".split("\n"):
        note(line)


def with_flags(text: str) -> str:
    """Return a dataset's message with the command's flags in the place of its arguments."""
    for argument, flag in _FLAGS.items():
        text = text.replace(argument, flag)
    return text


def between(
    kind: Callable[[str], Any], low: float, high: float | None = None
) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            if low <= kind(text) and (high is None or kind(text) <= high):
                return kind(text)
        except ValueError:
            pass
        number = "a whole number" if kind is int else "a number"
        limits = f"of at least {low}" if high is None else f"from {low} to {high}"
        raise argparse.ArgumentTypeError(f"{text!r} is not {number} {limits}")

    return parse


def local_path(text: str) -> Path:
    if is_url(text):  # which is not repeated, since it may hold a secret
        raise argparse.ArgumentTypeError(
            "must be a local path, not a URL. Work on a local copy, and upload the result"
        )
    return Path(text)


def add_command(commands: Any, name: str, run: Callable[..., int], summary: str) -> Parser:
    parser: Parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=run)
    return parser


def add_file(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE")  # not a Path, which would spoil a URL
    parser.add_argument("--index", metavar="IDX", help="if not the .idx beside FILE")


def add_files(parser: Parser) -> None:
    kinds = "a .rec file, a face verification .bin, or a .tar shard or a pattern of them"
    parser.add_argument("file", metavar="FILE", help=kinds)
    parser.add_argument("more", nargs="*", default=[], metavar="FILE", help="more of them")
    where = "if not beside FILE; once for each FILE, or for shards their folder, ending in /"
    parser.add_argument("--index", action="append", metavar="IDX", help=where)
    add_image(parser)


def add_image(parser: Parser) -> None:
    which = "for shards with several images in a sample: the ending of one, such as left.jpg"
    parser.add_argument("--image", metavar="ENDING", help=which)


def add_json(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_workers(parser: Any, flag: str = "--workers") -> None:
    parser.add_argument(
        flag, dest="workers", type=between(int, 1, 4096), metavar="N", help="default: all cores"
    )


def add_max_pixels(parser: Any) -> None:
    parser.add_argument(
        "--max-pixels",
        type=between(int, 1),
        default=MAX_PIXELS,
        metavar="N",
        help=f"refuse larger images (default: {MAX_PIXELS:,})",
    )


def add_lenient(parser: Any) -> None:
    parser.add_argument(
        "--lenient", action="store_true", help="accept the JPEGs that libjpeg only warns about"
    )


def chosen(options: argparse.Namespace, fields: tuple[str, ...]) -> dict[str, Any]:
    """The options among `fields` that the user gave, by name."""
    return {name: value for name in fields if (value := getattr(options, name, None)) is not None}

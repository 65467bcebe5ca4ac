"""What a part of the report is, and what its process runs."""

from __future__ import annotations

import importlib
import json
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent.parent
LEFT_OUT, FAILED = 77, 78  # the exit statuses of a part that has written down its reason


class Settings(NamedTuple):
    folder: str  # for the parts' files
    source: str | None
    device: str
    batch_size: int
    records: int
    seconds: float

    @property
    def rec(self) -> Path:
        return Path(self.folder, "photographs.rec")


class Part(NamedTuple):
    """A function that takes the `Settings`, and yields lines of the report."""

    name: str
    function: str  # as "module.function", from this package on
    seconds: float  # its share of the ten minutes
    needs: tuple[Part, ...] = ()  # the earlier parts that must have succeeded

    def file(self, settings: Settings, kind: str) -> Path:
        """Where its "lines", its "reason" or its "log" are kept."""
        return Path(settings.folder, f"{self.function}.{kind}")


class Section(NamedTuple):
    title: str
    parts: list[Part]
    preamble: str = ""  # such as the head of a table, whose rows the parts give


class LeftOut(Exception):
    """This machine lacks what the part needs."""


class Failed(Exception):
    """The part has run, and found a fault."""


def _run_here(part: Part, settings: Settings) -> int:
    """Each line is saved at once, so that a crash or a hang loses none."""
    module, _, function = part.function.rpartition(".")
    try:
        run = getattr(importlib.import_module(f"{__package__}.{module}"), function)
        with open(part.file(settings, "lines"), "w", encoding="utf-8") as lines:
            for line in run(settings):
                print(line, file=lines, flush=True)
        return 0
    except ModuleNotFoundError as error:
        status, reason = LEFT_OUT, str(error)
    except LeftOut as error:
        status, reason = LEFT_OUT, str(error)
    except Failed as error:
        status, reason = FAILED, str(error)
    part.file(settings, "reason").write_text(reason, encoding="utf-8")
    return status


def main() -> None:
    function, settings = json.loads(sys.argv[1])
    sys.exit(_run_here(Part(function, function, 0), Settings(*settings)))

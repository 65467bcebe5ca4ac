"""Running each part in a process of its own and within its time, and writing up the outcomes."""

from __future__ import annotations

import contextlib
import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from .part import FAILED, LEFT_OUT, ROOT, Part, Section, Settings

GRACE = 1  # seconds for a process to act on each of two signals
_LOG_LINES = 60


class Outcome(NamedTuple):
    verdict: str  # "done", "left out" or "failed"
    reason: str = ""
    lines: str = ""
    log: str = ""
    seconds: float = 0


def _text(path: Path) -> str:
    return path.read_text("utf-8", "replace").strip() if path.exists() else ""


def _signal_and_wait(process: subprocess.Popen[bytes], number: int) -> None:
    """To its whole group. A process that is stuck in the GPU's driver may outlast even SIGKILL."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(GRACE)


def _status(part: Part, settings: Settings, seconds: float) -> int | None:
    """Run its process, and return the exit status, or None if it took too long."""
    paths = filter(None, [str(ROOT), str(ROOT / "tools"), os.environ.get("PYTHONPATH")])
    variables = {"PYTHONPATH": os.pathsep.join(paths), "PYTHONFAULTHANDLER": "1"}
    with open(part.file(settings, "log"), "wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-um", str(__package__), json.dumps([part.function, settings])],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env={**os.environ, **variables},
            start_new_session=True,
        )
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        _signal_and_wait(process, signal.SIGABRT)  # on which Python logs where its threads are
        return None
    finally:
        _signal_and_wait(process, signal.SIGKILL)


def _run(part: Part, settings: Settings, seconds: float) -> Outcome:
    start = time.monotonic()
    status = _status(part, settings, seconds)
    spent = time.monotonic() - start
    lines, reason, log = (_text(part.file(settings, kind)) for kind in ("lines", "reason", "log"))
    if status == 0:
        return Outcome("done", lines=lines, seconds=spent)
    if status == LEFT_OUT:
        return Outcome("left out", reason, lines, seconds=spent)
    if status is None:
        reason = f"It was stopped after {seconds:.0f} seconds"
    elif status != FAILED:
        reason = f"Its process ended with status {status}"
    return Outcome("failed", reason, lines, "\n".join(log.splitlines()[-_LOG_LINES:]), spent)


def _hindrance(part: Part, outcomes: dict[Part, Outcome]) -> Outcome | None:
    """The outcome of a part that cannot be run for want of an earlier one."""
    for needed in part.needs:
        if outcomes[needed].verdict == "left out":
            return Outcome("left out", outcomes[needed].reason)
        if outcomes[needed].verdict == "failed":
            return Outcome("left out", f"It needs the part {needed.name!r}, which failed")
    return None


def _summary(parts: list[Part], outcomes: dict[Part, Outcome]) -> str:
    rows = ["| Part | Outcome | Seconds | Why |", "|---|---|---|---|"]
    for part in parts:
        outcome = outcomes.get(part, Outcome("not reached"))
        reason = " ".join(outcome.reason.replace("|", "/").split())
        rows.append(f"| {part.name} | {outcome.verdict} | {outcome.seconds:.0f} | {reason} |")
    return "\n".join(rows)


def _markdown(sections: list[Section], outcomes: dict[Part, Outcome]) -> str:
    parts = [part for section in sections for part in section.parts]
    blocks = ["# GPU report", _summary(parts, outcomes)]
    for title, own, preamble in sections:
        lines = [outcomes[part].lines for part in own if part in outcomes]
        if any(lines):
            blocks += [f"## {title}", "\n".join(filter(None, [preamble, *lines]))]
    for part, outcome in outcomes.items():
        if outcome.log:
            blocks += [f"## The end of the log: {part.name}", f"````\n{outcome.log}\n````"]
    return "\n\n".join(blocks) + "\n"


def write_report(sections: list[Section], settings: Settings, out: Path) -> bool:
    """Run all parts, and bring the report up to date after each. Returns whether any failed."""
    _, most = resource.getrlimit(resource.RLIMIT_CORE)
    resource.setrlimit(resource.RLIMIT_CORE, (0, most))  # an aborted part's dump takes gigabytes
    outcomes: dict[Part, Outcome] = {}
    deadline = time.monotonic()
    out.write_text(_markdown(sections, outcomes), encoding="utf-8")
    for part in (part for section in sections for part in section.parts):
        # A part may use what earlier ones have left over, but nothing of the later ones' time.
        deadline += part.seconds + 2 * GRACE
        seconds = min(2 * part.seconds, deadline - 2 * GRACE - time.monotonic())
        print(f"{part.name}: ", end="", flush=True)
        outcomes[part] = _hindrance(part, outcomes) or _run(part, settings, seconds)
        print(outcomes[part].verdict, flush=True)
        out.write_text(_markdown(sections, outcomes), encoding="utf-8")
    return any(outcome.verdict == "failed" for outcome in outcomes.values())

#!/usr/bin/env python3
"""Test and time gluon_records on this machine's GPU, and write one report.

It uses this Python as it is, installs nothing, and ends within ten minutes.
"""

from __future__ import annotations

import argparse
import re
import signal
import sys
import tempfile
import time
from pathlib import Path

from gpu_report_parts.contents import OPTIONAL, sections
from gpu_report_parts.part import ROOT, Settings
from gpu_report_parts.runner import write_report


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("source", nargs="?", type=Path, help="a .rec or a folder of images (default: generated)")
    add("--device", default="cuda", help="such as cuda:1, or cpu for a rehearsal (default: cuda)")
    add("--only", nargs="+", choices=OPTIONAL, default=OPTIONAL, help="default: all of these")
    add("--batch-size", type=int, default=128, help="default: 128")
    add("--records", type=int, default=2048, help="how many to pack (default: 2048)")
    add("--seconds", type=float, default=3, help="for which each figure is timed (default: 3)")
    add("--out", type=Path, metavar="FILE", help="default: build/gpu-report-DATE-TIME.md")
    options = parser.parse_args()
    for name in ("batch_size", "records", "seconds"):
        if not getattr(options, name) > 0:
            parser.error(f"--{name.replace('_', '-')} must be above 0")
    if not re.fullmatch(r"cpu|cuda(:\d+)?", options.device):
        parser.error(f"--device must be cuda, one like cuda:1, or cpu, not {options.device!r}")
    if options.source and not options.source.exists():
        parser.error(f"{options.source} does not exist")
    options.out = options.out or ROOT / "build" / time.strftime("gpu-report-%Y%m%d-%H%M%S.md")
    if options.out.exists():
        parser.error(f"{options.out} exists; give --out a new name")
    return options


def main() -> None:
    options = parse()
    # Each part has a session of its own, which would outlive a signal that only killed us.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    options.out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(
            folder=folder,
            source=str(options.source.resolve()) if options.source else None,
            device=options.device,
            batch_size=options.batch_size,
            records=options.records,
            seconds=options.seconds,
        )
        try:
            has_failures = write_report(sections(settings, options.only), settings, options.out)
        except KeyboardInterrupt:
            sys.exit(f"Interrupted. The report so far is in {options.out}")
    print(f"\n{options.out.read_text(encoding='utf-8')}\nThe report is in {options.out}")
    sys.exit(has_failures)


if __name__ == "__main__":
    main()

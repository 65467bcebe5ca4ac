"""A pytest plugin that shares the tests between environments, and a check that none is left over.

With `-p tests.ledger --ledger FOLDER`, a run notes there what passed and what was skipped, and
`--not-passed` leaves out what earlier runs have passed. So a test that one environment skips is
run by the next. `python -m tests.ledger FOLDER` fails if a test lacked a package in all of them.
"""

import argparse
import json
import re
import sys
import uuid
from collections import Counter, defaultdict
from pathlib import Path

ENVIRONMENT = Path(sys.prefix).name
MISSING_PACKAGE = re.compile("could not import|needs MXNet|needs MinIO")


def read(folder):
    return [json.loads(path.read_text()) for path in sorted(Path(folder).glob("*.json"))]


def pytest_addoption(parser):
    parser.addoption("--ledger", type=Path, help="the folder in which runs note their outcomes")
    parser.addoption(
        "--not-passed",
        choices=["anywhere", "here"],
        help="run only what has passed in no environment, or has not passed in this one",
    )


def pytest_configure(config):
    config.pluginmanager.register(Ledger(config.option.ledger, config.option.not_passed))


class Ledger:
    def __init__(self, folder, not_passed):
        self.folder, self.not_passed = folder, not_passed
        self.run = {"environment": ENVIRONMENT, "collected": [], "passed": [], "skipped": {}}

    def pytest_collection_modifyitems(self, config, items):
        done = {
            test
            for run in (read(self.folder) if self.not_passed else ())
            if self.not_passed == "anywhere" or run["environment"] == ENVIRONMENT
            for test in run["passed"]
        }
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid in done])
        items[:] = [item for item in items if item.nodeid not in done]

    def pytest_collectreport(self, report):
        if report.skipped:
            self.run["skipped"][report.nodeid] = report.longrepr[2]
        elif report.passed:
            self.run["collected"].append(report.nodeid)

    def pytest_runtest_logreport(self, report):
        if report.skipped and not hasattr(report, "wasxfail"):
            self.run["skipped"][report.nodeid] = report.longrepr[2]
        elif report.when == "call" and not report.failed:
            self.run["passed"].append(report.nodeid)

    def pytest_sessionfinish(self):
        # Each of xdist's workers writes too: it passes on only one of the modules that skip alike.
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / f"{uuid.uuid4()}.json").write_text(json.dumps(self.run))


def never_run(runs):
    """The reasons of each test that was only ever skipped, and of each module never collected."""
    reasons = defaultdict(set)
    for run in runs:
        for name, reason in run["skipped"].items():
            reasons[name].add(reason.removeprefix("Skipped: "))
    done = {name for run in runs for name in (*run["collected"], *run["passed"])}
    return {name: why for name, why in reasons.items() if name not in done}


def main():
    parser = argparse.ArgumentParser(description="Fails if no environment could run some test.")
    parser.add_argument("folder")
    parser.add_argument("--later", nargs="+", default=[], help="packages of a later environment")
    options = parser.parse_args()
    runs = read(options.folder)
    passed = {test for run in runs for test in run["passed"]}
    if not passed:
        sys.exit(f"{options.folder} holds no test that passed")

    excused, lost = Counter(), []
    for name, reasons in sorted(never_run(runs).items()):
        excuses = [why for why in reasons if not MISSING_PACKAGE.search(why)]
        excuses += [f"needs {one}" for one in options.later if one in " ".join(reasons)]
        excused.update(excuses[:1])
        if not excuses:
            lost.append(f"{name}: {'; '.join(sorted(reasons))}")
    for excuse, count in excused.most_common():
        print(f"{count} not run: {excuse}")
    if lost:
        sys.exit("\n  ".join(["No environment has all the packages of these tests:", *lost]))
    print(f"{len(passed)} different tests have passed")


if __name__ == "__main__":
    main()

"""Builds a queue's project from two releases on PyPI, and checks each of its tickets."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from project import copy_of
from queues import Queue

FAILURE_CHARACTERS = 750


class Prepared(NamedTuple):
    project: Path
    """The older release's code under the newer release's tests."""
    failures: dict[str, str]
    """The end of each test's failing output."""


def release(package: str, version: str, cache: Path) -> Path:
    folder = cache / f"{package}-{version}"
    if not folder.exists():
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
        wanted = ["--no-binary", package, f"{package}=={version}"]
        subprocess.run([*pip, "--dest", str(cache), *wanted], check=True)
        shutil.unpack_archive(f"{folder}.tar.gz", cache, filter="data")
    return folder


def failures_of(queue: Queue, original: Path, newer: Path) -> dict[str, str]:
    failures = {}
    with copy_of(original) as project:
        for test in queue.tests:
            outcome = project.test(test)
            if outcome.status != 1:
                raise RuntimeError(f"{test} should fail on {queue.older}: {outcome}")
            # pytest's summary begins with a line of exclamation marks.
            end = outcome.output.partition("\n!!!")[0][-FAILURE_CHARACTERS:]
            failures[test] = end.partition("\n")[2].strip()
        project.replace(queue.source, newer)
        for test in queue.tests:
            outcome = project.test(test)
            if outcome.status != 0:
                raise RuntimeError(f"{test} should pass on {queue.newer}: {outcome}")
    return failures


def prepare(queue: Queue, cache: Path) -> Prepared:
    """Does the work once, and afterwards reads it from `cache`."""
    project = cache / f"{queue.package}-{queue.older}-under-{queue.newer}"
    saved = cache / f"{project.name}.json"
    if not saved.exists() or tuple(json.loads(saved.read_text())) != queue.tests:
        older = release(queue.package, queue.older, cache)
        newer = release(queue.package, queue.newer, cache)
        shutil.rmtree(project, ignore_errors=True)
        shutil.copytree(older / queue.source, project / queue.source)
        shutil.copytree(newer / "tests", project / "tests")
        saved.write_text(json.dumps(failures_of(queue, project, newer), indent=1))
    return Prepared(project, json.loads(saved.read_text()))

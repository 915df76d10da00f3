"""A copy of a project, and the shell in which the model's commands run."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

SECONDS_PER_COMMAND = 90


class Outcome(NamedTuple):
    status: int
    output: str


class Project:
    def __init__(self, folder: Path, home: Path) -> None:
        self.folder = folder
        # Nothing else is inherited, so that a command never sees the endpoint's key.
        self.variables = {
            "PATH": f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "PYTHONPATH": f"{folder}/src:{folder}",
            "PYTHONPYCACHEPREFIX": str(home / "bytecode"),
            "PYTEST_ADDOPTS": "-p no:cacheprovider",
            "GIT_AUTHOR_NAME": "trial",
            "GIT_AUTHOR_EMAIL": "trial@example.com",
            "GIT_COMMITTER_NAME": "trial",
            "GIT_COMMITTER_EMAIL": "trial@example.com",
        }

    def shell(self, command: str) -> Outcome:
        # A pipe would stay open for as long as anything that the command left running.
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            process = subprocess.Popen(
                ["bash", "-c", command],
                cwd=self.folder,
                env=self.variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            try:
                process.wait(SECONDS_PER_COMMAND)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                output.write(f"\n[stopped after {SECONDS_PER_COMMAND} seconds]")
            output.seek(0)
            return Outcome(process.wait(), output.read())

    def test(self, test: str) -> Outcome:
        return self.shell(f"pytest -q -x --tb=short -rN {shlex.quote(test)}")

    def replace(self, part: str, original: Path) -> None:
        """Makes the folder `part` the same as it is in `original`."""
        shutil.rmtree(self.folder / part, ignore_errors=True)
        shutil.copytree(original / part, self.folder / part)


@contextmanager
def copy_of(original: Path) -> Iterator[Project]:
    """The copy lies apart from the run's files, which hold all that a fold hides."""
    with tempfile.TemporaryDirectory(prefix="trial-") as home:
        folder = Path(home, "project")
        shutil.copytree(original, folder)
        project = Project(folder, Path(home))
        commit = project.shell("git init -q && git add -A && git commit -qm Import")
        if commit.status != 0:
            raise RuntimeError(f"git failed: {commit.output}")
        yield project

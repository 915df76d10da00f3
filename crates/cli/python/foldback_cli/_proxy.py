"""Starts and stops `foldback serve`."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING

from ._binary import binary_path
from ._options import Options, flags_for

if TYPE_CHECKING:
    from typing_extensions import Unpack

# The proxy lives as long as the command that it is started for. This one reports the base URLs and
# waits for a line, or for the end of its input. So the proxy ends even if our process is killed.
KEEPER = """
import os, sys
print(os.environ["OPENAI_BASE_URL"], os.environ["ANTHROPIC_BASE_URL"], flush=True)
sys.stdin.readline()
"""
# How long a slow store may take to accept the end of the ledger.
STOP_SECONDS = 30


class StartError(RuntimeError):
    """The proxy could not start. The message gives its reason."""


@dataclass(frozen=True)
class Proxy:
    """The base URLs of a running proxy, each in the form that its maker's SDK takes."""

    openai_base_url: str
    anthropic_base_url: str

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point another process at this proxy."""
        return {
            "OPENAI_BASE_URL": self.openai_base_url,
            "ANTHROPIC_BASE_URL": self.anthropic_base_url,
        }


@contextlib.contextmanager
def serve(*, log: IO[str] | None = None, **options: Unpack[Options]) -> Iterator[Proxy]:
    """Runs the proxy on a free port until the `with` block ends.

        with foldback_cli.serve(history_budget=32_000) as proxy:
            client = openai.OpenAI(base_url=proxy.openai_base_url)

    Variables and `foldback.toml` fill in the other options, as they do for `foldback serve`. Its
    closing summary, with any problems, goes to `log` or else to standard error.

    Raises `StartError` if it cannot start.
    """
    if options.get("port") is None and options.get("listen") is None:
        options["port"] = 0
    keeper = [sys.executable, "-I", "-S", "-c", KEEPER]
    process = _start([*flags_for(options), "--", *keeper])
    assert process.stdin and process.stdout and process.stderr
    copier = threading.Thread(target=_copy, args=[process.stderr, log], daemon=True)
    try:
        urls = process.stdout.readline().split()
        if not urls:
            reason = (
                process.stderr.read().strip() or f"it ended with code {process.wait()}"
            )
            raise StartError(f"foldback serve could not start: {reason}")
        copier.start()
        try:
            yield Proxy(*urls)
        finally:
            # Closing the pipe is not enough, since a forked process may hold it open too.
            with contextlib.suppress(BrokenPipeError):
                os.write(process.stdin.fileno(), b"\n")
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(STOP_SECONDS)
    finally:
        with process:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            if copier.is_alive():
                copier.join()


def _start(arguments: list[str]) -> subprocess.Popen[str]:
    try:
        return subprocess.Popen(
            [binary_path(), "serve", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            # Many programs go on after Ctrl-C, so it must not reach the proxy.
            start_new_session=True,
        )
    except OSError as error:
        raise StartError(f"foldback serve could not start: {error}") from error


def _copy(lines: IO[str], log: IO[str] | None) -> None:
    for line in lines:
        # A log that is closed or full must not stop the reading, or the proxy would block.
        with contextlib.suppress(OSError, ValueError):
            print(line, end="", file=log or sys.stderr, flush=True)

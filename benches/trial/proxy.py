"""Starts `foldback serve` in front of the trial's own upstream."""

import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SECONDS_FOR_A_REPLY = 24 * 60 * 60


@contextmanager
def proxying(binary: Path, upstream: str, budget: int, run: Path) -> Iterator[str]:
    """Yields the proxy's base URL."""
    log = run / "proxy.log"
    command = [str(binary.resolve()), "serve", "--port=0", f"--base-url={upstream}"]
    command += [f"--history-budget={budget}", f"--idle-timeout={SECONDS_FOR_A_REPLY}"]
    command += ["--store=proxy.db"]
    variables = {"HOME": str(run.resolve()), "FOLDBACK_LOG": "info"}
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=run, env=variables, stdout=output, stderr=output
        )
    try:
        while process.poll() is None:
            for address in re.findall(
                r"http://127\.0\.0\.1:\d+(?=\D)", log.read_text()
            ):
                if f"{address}/v1" != upstream:
                    yield f"{address}/v1"
                    return
            time.sleep(0.05)
        raise RuntimeError(f"the proxy did not start: {log.read_text()}")
    finally:
        process.terminate()
        process.wait()

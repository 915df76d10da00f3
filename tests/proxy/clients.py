"""Has real clients finish a long task through the proxy, against a strict scripted provider.

    python3 tests/proxy/clients.py target/debug/foldback codex sdk vercel claude-code

A name picks the runs in `launches.py` that start with it. `.ci/install` installs those four, and with
`--all-clients` the rest. They must be on PATH. They run in a network namespace that has nothing but loopback, with an
empty environment, a new home folder and a dummy key.
"""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from isolation import isolate
from launches import AGENTS, Needs
from rules import callable_tools
from servers import Provider, Proxy
from task import ANSWER, HISTORY_BUDGET, OUR_TOOLS, PAGES, Model, write_pages


class Tap:
    """Stands between a client and the proxy, and keeps all that passes."""

    def __init__(self, port: int) -> None:
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.passed = bytearray()
        threading.Thread(target=self.accept, args=[port], daemon=True).start()

    def accept(self, port: int) -> None:
        while True:
            ends = [
                self.listener.accept()[0],
                socket.create_connection(("127.0.0.1", port)),
            ]
            for pair in (ends, ends[::-1]):
                threading.Thread(target=self.copy, args=pair, daemon=True).start()

    def copy(self, source: socket.socket, sink: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                self.passed += data
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


class Run(NamedTuple):
    figures: str
    faults: list[str]
    bodies: list[bytes]  # those that the provider took


def run(binary: Path, name: str, home: Path, folder: Path, *options: str) -> Run:
    model = Model()
    provider = Provider(model)
    write_pages(home)
    with Proxy(
        binary, provider, folder, "--history-budget", HISTORY_BUDGET, *options
    ) as proxy:
        tap = Tap(proxy.port)
        command, variables, needs = AGENTS[name](home, tap.url)
        if needs.is_refused:
            provider.accepts = lambda body: (
                model.page < PAGES // 2 or callable_tools(body).isdisjoint(OUR_TOOLS)
            )
        variables |= {"HOME": str(home), "PATH": os.environ["PATH"]}
        variables |= {"OPENAI_BASE_URL": f"{tap.url}/v1", "OPENAI_API_KEY": "dummy"}
        variables |= {"ANTHROPIC_BASE_URL": tap.url, "ANTHROPIC_API_KEY": "dummy"}
        ran = subprocess.run(
            command,
            cwd=home,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=900,
            check=False,
        )
    faults = faults_of(needs, model, provider)
    if ran.returncode or ANSWER not in ran.stdout:
        faults.append(f"it did not finish:\n{ran.stdout[-600:]}{ran.stderr[-1500:]}")
    if any(tool.encode() in tap.passed for tool in OUR_TOOLS):
        faults.append("the client saw one of our tools")
    if needs.is_folded:
        faults += folding_faults(needs, model, proxy)
    totals = map(proxy.total, ("request", "fold", "time", "recall"))
    figures = "{} requests, {} folds, {} notes, {} recall".format(*totals)
    return Run(figures, faults, provider.bodies)


def faults_of(needs: Needs, model: Model, provider: Provider) -> list[str]:
    faults = []
    if bool(provider.refused) != needs.is_refused:
        faults.append(f"the provider's refusals were {dict(Counter(provider.refused))}")
    if model.side_requests != needs.side_requests:
        faults.append("the client compacted by itself")
    if needs.shown not in json.dumps(model.prompts):
        faults.append(f"the model was never shown {needs.shown!r}")
    if not all(part in head for head in provider.heads for part in needs.heads):
        faults.append(f"a request lost one of {needs.heads}")
    return faults


def folding_faults(needs: Needs, model: Model, proxy: Proxy) -> list[str]:
    lines = proxy.log.read_text().splitlines()
    faults = [f"the proxy reported a {line}" for line in lines if "warning" in line]
    folds = proxy.total("fold")
    if folds < 2 or proxy.total("recall") != 1:
        faults.append("it did not fold twice and recall once")
    if needs.has_notes and not model.has_its_notes():
        faults.append("the notes are not in the last request")
    if not folds <= model.breaks() <= folds + needs.edits:
        faults.append(f"{model.breaks()} requests did not extend the last")
    return faults


def passes(binary: Path, name: str) -> bool:
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
        tempfile.TemporaryDirectory() as folder,
    ):
        figures, faults, _ = run(binary, name, Path(home), Path(folder))
    print("\n  FAULT: ".join([f"{name}: {figures}", *faults]), flush=True)
    return not faults


def main() -> int:
    isolate()
    binary, *wanted = sys.argv[1:]
    for start_of_name in wanted:
        assert any(name.startswith(start_of_name) for name in AGENTS), (
            f"no run is named {start_of_name}"
        )
    names = sorted(name for name in AGENTS if name.startswith(tuple(wanted) or ""))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return int(
            not all(list(pool.map(partial(passes, Path(binary).resolve()), names)))
        )


if __name__ == "__main__":
    sys.exit(main())

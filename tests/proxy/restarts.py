"""Checks that the provider is sent the same bytes by one proxy, by one that is killed before every third
request, and by two that take turns on one PostgreSQL. No key may be in a log or a store.

    python3 tests/proxy/restarts.py target/debug/foldback
"""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from http.client import HTTPConnection
from itertools import count
from pathlib import Path

from servers import Provider, Proxy
from speech import Json
from task import ANSWER, HISTORY_BUDGET, TASK, Model, write_pages

KEY = "sk-ant-never-to-be-kept"


@contextlib.contextmanager
def postgres() -> Iterator[tuple[str, Path]]:
    """A new cluster on loopback: its address and its folder."""
    programs = Path(
        subprocess.check_output(["pg_config", "--bindir"], text=True).strip()
    )
    user = None if os.geteuid() else "postgres"  # it refuses to run as root
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:

        def run(program: str, *arguments: str) -> None:
            command = [str(programs / program), "-D", "data", *arguments]
            subprocess.run(
                command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL
            )

        if user:
            shutil.chown(folder, user)
        run(
            "initdb",
            "-U",
            "test",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "--no-sync",
        )
        run("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        try:
            yield f"postgres://test@127.0.0.1:{port}/postgres", Path(folder)
        finally:
            run("pg_ctl", "stop", "-m", "fast")


def do_task(
    folder: Path, port_for: Callable[[int], int], host: str = "127.0.0.1"
) -> None:
    """Runs an agent in Anthropic's protocol, whose signed thinking shows up any change to a request."""
    write_pages(folder)
    history: list[Json] = [{"role": "user", "content": TASK}]
    for step in count():
        body = {
            "model": "claude-opus-5-5",
            "messages": history,
            "tools": [{"name": "bash"}],
        }
        with contextlib.closing(HTTPConnection(host, port_for(step))) as connection:
            connection.request(
                "POST", "/v1/messages", json.dumps(body), {"x-api-key": KEY}
            )
            reply = json.load(connection.getresponse())
        assert "content" in reply, reply
        content = reply["content"]
        last = content[-1]
        if last["type"] != "tool_use":
            assert last["text"] == ANSWER, last
            return
        page = (folder / last["input"]["command"].removeprefix("cat ")).read_text()
        result = {"type": "tool_result", "tool_use_id": last["id"], "content": page}
        history += [
            {"role": "assistant", "content": content},
            {"role": "user", "content": [result]},
        ]


def assert_holds_no_key(folder: Path) -> None:
    assert not [
        file
        for file in folder.rglob("*")
        if file.is_file() and KEY.encode() in file.read_bytes()
    ]


def sent(
    binary: Path, instances: int = 1, kills: bool = False, store: tuple[str, ...] = ()
) -> list[bytes]:
    provider = Provider(Model())
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as running:

        def start() -> Proxy:
            proxy = Proxy(
                binary,
                provider,
                Path(folder),
                "--history-budget",
                HISTORY_BUDGET,
                *store,
            )
            return running.enter_context(proxy)

        def port_for(step: int) -> int:
            if kills and step % 3 == 2:
                proxies[0].process.kill()
                proxies[0] = start()
            return proxies[step % instances].port

        proxies = [start() for _ in range(instances)]
        do_task(Path(folder), port_for)
        running.close()
        assert_holds_no_key(Path(folder))
    assert not provider.refused, provider.refused
    return provider.bodies


def main() -> None:
    binary = Path(sys.argv[1]).resolve()
    alone = sent(binary)
    assert sent(binary, kills=True) == alone, "a restart changed a request"
    with postgres() as (address, folder):
        assert sent(binary, instances=2, store=("--store", address)) == alone, (
            "a second proxy changed a request"
        )
        assert_holds_no_key(folder)
    print(
        f"{len(alone)} requests were the same alone, across kill -9, and from two proxies on PostgreSQL"
    )


if __name__ == "__main__":
    main()

"""Checks `serve --record` with the real Codex, and with an agent whose proxies restart or take turns.

    python3 tests/proxy/recording.py target/debug/foldback

Each prompt that `view` shows must be what the provider got, the disk must grow in step with the run, and
no text may be left after `delete` or expiry. Codex runs as in `clients.py`.
"""

import contextlib
import json
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import clients
from isolation import isolate
from restarts import KEY, do_task, postgres
from servers import Provider, Proxy
from speech import Json
from task import ANSWER, HISTORY_BUDGET, PAGES, TASK, Model

# From the task, a result, the hidden notes and the last reply.
QUOTES = (TASK, "has nothing of note", "Notes: up to page", ANSWER)


class Store:
    """The commands, on the store of a proxy that recorded one conversation."""

    def __init__(self, binary: Path, folder: Path, address: str = "") -> None:
        self.binary, self.folder = binary, folder
        self.address = address or str(folder / "proxy.db")
        [listed] = json.loads(self.run("list", "--json"))
        self.name, self.namespace = listed["conversation"], listed["namespace"]
        assert listed["first_line"] == TASK

    def run(self, *arguments: str) -> bytes:
        command = [str(self.binary), *arguments, "--store", self.address]
        variables = {"HOME": str(self.folder)}
        ran = subprocess.run(command, env=variables, capture_output=True, check=False)
        assert not ran.returncode, ran.stderr
        return ran.stdout

    def page(self) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            self.run("view", self.name, "--out", f"{folder}/page.html")
            html = Path(folder, "page.html").read_text()
        return json.loads(html.partition('id="data">')[2].partition("</script>")[0])

    def has_folds(self) -> bool:
        """They are stored deflated, so a search of the files would miss their quotes."""
        with contextlib.closing(sqlite3.connect(self.address)) as db:
            owned = "SELECT 1 FROM state WHERE name IS NOT NULL"
            return db.execute(owned).fetchone() is not None

    def quotes_left(self) -> set[str]:
        files = [file.read_bytes() for file in self.folder.rglob("*") if file.is_file()]
        texts = (*QUOTES, KEY)
        return {text for text in texts if any(text.encode() in file for file in files)}


def texts_of(value: Any) -> Iterator[Any]:
    """What a model reads in an item or a block, in order. An item that is no message stays whole."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for element in value:
            yield from texts_of(element)
    elif value.get("type") == "tool_use":
        yield value["input"]
    elif value.get("type") == "custom_tool_call":
        yield {"input": value["input"]}
    elif value.get("role") in ("system", "developer") and "content" in value:
        yield "\n".join(texts_of(value["content"]))
    elif value.get("type") != "additional_tools":
        keys = (
            "text",
            "thinking",
            "summary",
            "content",
            "arguments",
            "input",
            "output",
        )
        yield from texts_of([value[key] for key in keys if value.get(key)])
    else:
        yield {key: member for key, member in value.items() if key != "id"}


def parsed(texts: list[Any]) -> list[Any]:
    """With each text that is a JSON object as that object."""
    for index, text in enumerate(texts):
        with contextlib.suppress(ValueError):
            if isinstance(text, str) and text.startswith("{"):
                texts[index] = json.loads(text)
    return texts


def check_prompt(shown: list[Json], body: Json) -> None:
    *entries, settings = shown
    history = body.pop("input", None) or body.pop("messages")
    system = body.pop("instructions", None) or body.pop("system", None) or []
    sent = [*body.pop("tools", []), *texts_of(system), *texts_of(history)]
    texts = [text for entry in entries for _, text in entry["parts"]]
    for text, wanted in zip(parsed(texts), parsed(sent), strict=True):
        assert text == wanted, (text, wanted)
    assert {key: json.loads(value) for key, value in settings["parts"]} == body


def check_recording(store: Store, bodies: list[bytes]) -> None:
    page = store.page()
    entries, calls = page["entries"], page["calls"]
    prompts: list[list[Json]] = []
    for call, body in zip(calls, bodies, strict=True):
        earlier = [] if call["previous"] is None else prompts[call["previous"]]
        prompts.append(earlier[: call["kept"]] + [entries[n] for n in call["added"]])
        check_prompt(prompts[-1], json.loads(body))
    folds = [number for number, call in enumerate(calls) if call["fold"]]
    assert len(folds) >= 2
    assert {"marker", "reminder"} <= {entry["kind"] for entry in entries}
    assert ["", ANSWER] in entries[calls[-1]["reply"]]["parts"]
    for number in (0, *folds, len(bodies) - 1):
        sent = store.run("export", store.name, "--sent", "--call", str(number + 1))
        assert sent == bodies[number]

    # The page numbers the records as the model was told them.
    [hits] = [entry for entry in entries if entry.get("name") == "search_trace"]
    place = re.search(r"msg_id=(\d+)\D+(\d+)", hits["parts"][0][1])
    assert place, hits
    places = {(entry.get("msg_id"), entry.get("record")): entry for entry in entries}
    assert "swordfish02" in str(places[int(place[1]), int(place[2])]["parts"])

    fingerprint = store.name.partition("-")[0]
    assert store.run("export", fingerprint, "--sent") == bodies[-1]
    for command in (["export"], ["show", "--full"]):
        whole = store.run(*command, f"{store.namespace}/{store.name}").decode()
        assert all(quote in whole for quote in QUOTES), command


def run_codex(binary: Path, name: str, folder: Path, pages: int = PAGES) -> list[bytes]:
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
        patch("task.PAGES", pages),
    ):
        ran = clients.run(binary, name, Path(home), folder, "--record")
    assert not ran.faults, ran.faults
    return ran.bodies


def bytes_used(folder: Path) -> int:
    """The size of a store's files beyond an empty store's."""
    with contextlib.closing(sqlite3.connect(folder / "proxy.db")) as db:
        roots = "SELECT count(*) * page_size FROM sqlite_schema, pragma_page_size WHERE rootpage"
        empty: int = db.execute(roots).fetchone()[0]
    return sum(file.stat().st_size for file in folder.glob("proxy.db*")) - empty


def check_codex(binary: Path, short: Path, long: Path, other: Path) -> None:
    bodies = run_codex(binary, "codex built-in", short)
    store = Store(binary, short)
    check_recording(store, bodies)
    few = bytes_used(short)
    assert store.quotes_left() == set(QUOTES) and store.has_folds()
    store.run("delete", store.name)
    assert not store.quotes_left() and not store.has_folds()

    bodies = run_codex(binary, "codex custom", other)
    store = Store(binary, other)
    check_recording(store, bodies)
    with contextlib.closing(sqlite3.connect(store.address)) as db:
        for table in ("recordings", "state"):
            db.execute(f"UPDATE {table} SET expires = expires - 8 * 86400000")
        db.commit()
    assert store.run("list", "--json") == b"[]\n"
    assert not store.quotes_left() and not store.has_folds()

    run_codex(binary, "codex built-in", long, 10 * PAGES)
    many = bytes_used(long)
    print(f"{PAGES} and {10 * PAGES} steps of Codex take {few} and {many} bytes")
    assert many <= 12 * few


def check_two_proxies(binary: Path, folder: Path, address: str) -> None:
    """They take turns, and one is started anew in mid-run. Then the conversation is deleted under them."""
    provider = Provider(Model())
    options = "--history-budget", HISTORY_BUDGET, "--record", "--store", address
    with contextlib.ExitStack() as running, tempfile.TemporaryDirectory() as home:

        def start() -> Proxy:
            return running.enter_context(Proxy(binary, provider, folder, *options))

        def port_for(step: int) -> int:
            if step == PAGES // 2:
                proxies[0].__exit__()
                proxies[0] = start()
            return proxies[step % 2].port

        proxies = [start(), start()]
        do_task(Path(home), port_for)
        running.close()
        store = Store(binary, folder, address)
        check_recording(store, provider.bodies)
        store.run("delete", store.name)

        def port_after_deleting(step: int) -> int:
            if step == PAGES // 2:
                again = Store(binary, folder, address)
                again.run("delete", again.name, "--namespace", again.namespace)
            return proxies[step % 2].port

        provider.script, proxies = Model(), [start(), start()]
        do_task(Path(home), port_after_deleting)
        assert not store.quotes_left()
    assert store.run("list", "--json") == b"[]\n"


def check_slow_shutdown(binary: Path, folder: Path, address: str) -> None:
    """The recordings are locked until the proxy, which was told to end, says that it waits for them."""
    provider = Provider(Model())
    options = "--history-budget", HISTORY_BUDGET, "--record", "--store", address
    with (
        Proxy(binary, provider, folder, *options) as proxy,
        tempfile.TemporaryDirectory() as home,
    ):
        pipe = subprocess.PIPE
        with subprocess.Popen(
            ["psql", "-qAt", address], stdin=pipe, stdout=pipe
        ) as psql:
            assert psql.stdin and psql.stdout
            psql.stdin.write(b"BEGIN; LOCK foldback_recorded_parts; SELECT 1;\n")
            psql.stdin.flush()
            assert psql.stdout.readline() == b"1\n"
            do_task(Path(home), lambda _: proxy.port)
            proxy.process.terminate()
            while "waiting for the store" not in proxy.log.read_text():
                assert proxy.process.poll() is None, proxy.log.read_text()
                time.sleep(0.1)
        assert proxy.process.wait(timeout=300) == 0
    check_recording(Store(binary, folder, address), provider.bodies)


def main() -> None:
    binary = Path(sys.argv[1]).resolve()
    with contextlib.ExitStack() as folders:

        def folder() -> Path:
            return Path(folders.enter_context(tempfile.TemporaryDirectory()))

        if "ISOLATED" not in os.environ:
            on_disk = folder()
            check_two_proxies(binary, on_disk, str(on_disk / "proxy.db"))
            with postgres() as (address, _):
                check_two_proxies(binary, folder(), address)
                check_slow_shutdown(binary, folder(), address)
        isolate()
        check_codex(binary, folder(), folder(), folder())


if __name__ == "__main__":
    main()

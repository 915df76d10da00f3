"""Feeds each transcript of the corpus to the proxy request by request, and has the judge score what the
provider is sent. It must find no fault, and the cost that it finds for `foldback replay`.

The same requests then go through a proxy that only observes. It must change no byte either way, store
nothing but its ledger, and forecast the folds that the first proxy made.

    python3 tests/proxy/corpus.py target/debug/foldback ../shared/judge ../shared/corpus/*/*.json
"""

import argparse
import contextlib
import gzip
import importlib
import json
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from servers import Provider, Proxy
from speech import Json, Reply
from task import OUR_TOOLS

PATHS = {
    "openai-chat": "/v1/chat/completions",
    "openai-responses": "/v1/responses",
    "anthropic": "/v1/messages",
}
MOST_APART = 0.01


def without_spacing(member: Json) -> Json:
    with contextlib.suppress(KeyError, TypeError, ValueError):
        member["arguments"] = json.dumps(
            json.loads(member["arguments"]), ensure_ascii=False, separators=(",", ":")
        )
    return member


def requests(binary: Path, file: Path, protocol: str, *options: str) -> list[Json]:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "requests.jsonl")
        if protocol == "anthropic":
            # There arguments are objects, so the proxy never sees the spacing that `replay` would count.
            transcript = json.loads(file.read_bytes(), object_hook=without_spacing)
            file = Path(folder, file.name)
            file.write_text(json.dumps(transcript))
        command = [
            str(binary),
            "replay",
            str(file),
            "--protocol",
            protocol,
            "--requests",
            str(out),
            *options,
        ]
        subprocess.run(command, check=True, capture_output=True)
        return [json.loads(line) for line in out.read_bytes().splitlines()]


def unfolded(binary: Path, file: Path, protocol: str) -> Iterator[Json]:
    """Each request as an agent that folds nothing would send it.

    It keeps `expand_context`, which only `replay` adds, so that both sides pay for the same tools.
    """
    for body in requests(binary, file, protocol, "--budget", "100000000"):
        tools = [
            it
            for it in body["tools"]
            if it.get("function", it)["name"] not in OUR_TOOLS
        ]
        yield {**body, "stream": False, "tools": tools}


def answer(body: Json, reply: Reply) -> None:
    reply.text = "The recording has the reply."


def post(proxy: Proxy, protocol: str, body: bytes, encoding: str = "identity") -> bytes:
    with contextlib.closing(HTTPConnection("127.0.0.1", proxy.port)) as connection:
        connection.request(
            "POST", PATHS[protocol], body, {"content-encoding": encoding}
        )
        return connection.getresponse().read()


def passes_unchanged(
    proxy: Proxy, provider: Provider, protocol: str, bodies: list[Json]
) -> bool:
    """Sends `bodies` with uneven spacing, streamed and not, and compressed and not."""
    for index, body in enumerate(bodies):
        text = json.dumps({**body, "stream": index % 2 == 0}, separators=(" ,", ":\t"))
        sent, encoding = f" {text}\n".encode(), "identity"
        if index % 3 == 0:
            sent, encoding = gzip.compress(sent, compresslevel=1), "gzip"
        provider.bodies.clear()
        received = post(proxy, protocol, sent, encoding)
        if provider.bodies != [sent] or received != provider.last_response:
            return False
    return True


def check_ledger(binary: Path, store: Path, requests: int) -> None:
    """Checks that the store of an observing proxy has an entry for each request, and nothing else."""
    command = [str(binary), "usage", "--json", "--store", str(store)]
    usage = json.loads(
        subprocess.check_output(command, env={"HOME": str(store.parent)})
    )
    calls = [account["total"]["model_calls"] for account in (usage, usage["observed"])]
    assert calls == [0, requests], calls
    with contextlib.closing(sqlite3.connect(store)) as database:
        assert database.execute("SELECT count(*) FROM state").fetchone() == (0,)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=lambda it: Path(it).resolve())
    parser.add_argument("judge", help="the judge's folder")
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--budget", default="8000")
    parser.add_argument("--protocols", nargs="+", choices=PATHS, default=PATHS)
    options = parser.parse_args()
    binary, budget = options.binary, options.budget
    sys.path.append(options.judge)
    judge, prompts = (
        importlib.import_module("judge"),
        importlib.import_module("prompts"),
    )

    def score(file: Path, protocol: str, bodies: list[Json]) -> Any:
        result = judge.Score()
        result.faults.update(
            fault
            for body in bodies
            for fault in judge.body_faults(body, protocol, int(budget))
        )
        steps = prompts.steps_of(json.loads(file.read_bytes()))
        result.add(
            steps, [prompts.request_blocks(body) for body in bodies], int(budget)
        )
        return result

    provider, has_failed = Provider(answer, is_strict=False), False
    for protocol in options.protocols:
        ours = theirs = whole = widest = faults = 0.0
        observed = 0
        with (
            tempfile.TemporaryDirectory() as folder,
            tempfile.TemporaryDirectory() as observer_folder,
            Proxy(binary, provider, Path(folder), "--budget", budget) as proxy,
            Proxy(
                binary, provider, Path(observer_folder), "--budget", budget, "--observe"
            ) as observer,
        ):
            for file in options.files:
                provider.bodies.clear()
                bodies = list(unfolded(binary, file, protocol))
                for body in bodies:
                    post(proxy, protocol, json.dumps(body).encode())
                folded = score(
                    file, protocol, [json.loads(body) for body in provider.bodies]
                )
                replayed = score(
                    file, protocol, requests(binary, file, protocol, "--budget", budget)
                )
                apart = abs(folded.cost_ratio - replayed.cost_ratio)
                if folded.faults or apart > MOST_APART:
                    print(
                        f"  {file.name}: {folded}; replay costs {replayed.cost_ratio:.3f}x"
                    )
                    has_failed = True
                ours, theirs, whole = (
                    ours + folded.cost,
                    theirs + replayed.cost,
                    whole + folded.full_cost,
                )
                widest, faults = max(widest, apart), faults + folded.faults.total()
                if not passes_unchanged(observer, provider, protocol, bodies):
                    print(f"  {file.name}: observing changed a request or its response")
                    has_failed = True
                observed += len(bodies)
            proxy.stop()
            observer.stop()
            check_ledger(binary, Path(observer_folder, "proxy.db"), observed)
            folds, forecast = proxy.total("fold"), observer.total("fold")
            has_failed |= abs(folds - forecast) > folds * MOST_APART
        print(
            f"{protocol}: {faults:.0f} faults, cost {ours / whole:.3f}x against replay's {theirs / whole:.3f}x,",
            end=" ",
        )
        print(f"and at most {widest:.3f} apart on one transcript")
        print(
            f"  {observed} requests observed, with {forecast} folds forecast for {folds} made",
            flush=True,
        )
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())

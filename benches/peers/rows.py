"""The measurements. Each runs both of its sides back to back, and gives rows for the table."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import proxies
from programs import Programs, cost, figures

RECORDS = 10_000
QUERIES = {
    "a word that is absent": "segfault",
    "a common word": "Warehouse",
    "three common words": "refund timeout failed",
    "a Chinese phrase": "连接超时",
}


@dataclass(frozen=True)
class Row:
    """Two figures in one unit, and the bounds that their ratio is held to."""

    work: str
    numerator: float
    denominator: float = 1
    unit: str = "s"
    at_least: float | None = None
    at_most: float | None = None

    @property
    def ratio(self) -> float:
        return self.numerator / self.denominator

    @property
    def is_met(self) -> bool:
        too_low = self.at_least is not None and self.ratio < self.at_least
        too_high = self.at_most is not None and self.ratio > self.at_most
        return not (too_low or too_high)


def transcript(programs: Programs, scratch: Path, kind: str, size: int) -> Path:
    path = scratch / f"{kind}-{size}.json"
    if not path.exists():
        figures([programs.measure, kind, size, path])
    return path


def step(programs: Programs, scratch: Path) -> Iterator[Row]:
    theirs = figures(
        [*programs.langchain, transcript(programs, scratch, "history", RECORDS)]
    )
    ours = figures([programs.measure, "step", "running", RECORDS])
    work = "append, build, encode: LangChain (approximate) / Foldback (exact)"
    yield Row(work, theirs["seconds"], ours["seconds"], at_least=300)


def growth(programs: Programs, _: Path) -> Iterator[Row]:
    shapes = {
        "running": "budget, one running chain",
        "finished": "budget, one finished span",
        "turns": "budget, many turns",
        "classic": "classic, one finished span",
    }
    for shape, name in shapes.items():
        long, short = (
            figures([programs.measure, "step", shape, n]) for n in (100_000, 1_000)
        )
        work = f"the same, 100,000 / 1,000 records: {name}"
        yield Row(work, long["seconds"], short["seconds"], at_most=1.5)


def rebuild(programs: Programs, _: Path) -> Iterator[Row]:
    for protocol in ("openai-chat", "openai-responses", "anthropic"):
        both = figures([programs.measure, "rebuild", protocol, RECORDS])
        work = f"build and encode / `serde_json::to_vec`: {protocol}"
        yield Row(work, both["seconds"], both["serde_json"], at_most=2)


def first(programs: Programs, scratch: Path) -> Iterator[Row]:
    history = transcript(programs, scratch, "history", RECORDS)
    theirs = figures([*programs.langchain, history, programs.o200k_table])
    ours = figures([programs.measure, "first", RECORDS])
    work = "first prompt: LangChain (exact) / Foldback (exact)"
    yield Row(work, theirs["seconds"], ours["seconds"], at_least=10)
    yield Row("loading the o200k tables, once in a process", ours["tables"])


def chain(programs: Programs, scratch: Path) -> Iterator[Row]:
    rig = figures([programs.rig, transcript(programs, scratch, "script", 200)])[
        "seconds"
    ]
    for rules in ("classic", "budget"):
        ours = figures([programs.measure, "chain", rules, 200, 200])["seconds"]
        yield Row(f"a step of 200: rig / Foldback ({rules})", rig, ours, at_least=10)
    long, short = (
        figures([programs.measure, "chain", "budget", 2_000, n]) for n in (2_000, 200)
    )
    work = "a step of 2,000 / a step of 200 (budget)"
    yield Row(work, long["seconds"], short["seconds"], at_most=1.5)


def search(programs: Programs, scratch: Path) -> Iterator[Row]:
    text = transcript(programs, scratch, "text", 100)
    ours = figures([programs.measure, "search", 100, *QUERIES.values()])
    for name, query in QUERIES.items():
        words = [f"--regexp={word}" for word in query.split()]
        options = [
            "--no-config",
            "--ignore-case",
            "--fixed-strings",
            "--count",
            "--threads=1",
        ]
        runs = sorted(
            cost(["rg", *options, *words, text], (0, 1))["seconds"] for _ in range(5)
        )
        yield Row(f"search of 100 MB / ripgrep: {name}", ours[query], runs[2])


def namespace(programs: Programs, scratch: Path) -> Iterator[Row]:
    stores: dict[str, str | Path] = {"SQLite": scratch / "namespace.db"}
    if "PGHOST" in os.environ:
        address = "postgres://{PGUSER}@{PGHOST}:{PGPORT}/{PGDATABASE}"
        stores["PostgreSQL"] = address.format_map(os.environ)
    queries = list(QUERIES.values())
    for name, store in stores.items():
        small, large = (
            figures([programs.measure, "namespace", count, store, *queries])
            for count in (100, 1000)
        )
        work = f"{name}, 1,000 conversations: the slowest search / loading all"
        slowest = max(queries, key=large.__getitem__)
        yield Row(work, large[slowest], large["load"], at_most=0.1)
        steepest = max(queries, key=lambda query: large[query] / small[query])
        work = "the same: the steepest search, 1,000 / 100 conversations"
        yield Row(work, large[steepest], small[steepest], at_most=12)
        work = "the same: the first search, which makes every index / loading all"
        yield Row(work, large["first"], large["load"])


def memory(programs: Programs, scratch: Path) -> Iterator[Row]:
    def loaded(records: int) -> dict[str, float]:
        database = scratch / f"memory-{records}.db"
        if not database.exists():
            figures([programs.measure, "store", records, database])
        return figures([programs.measure, "memory", database])

    # Both sizes fill SQLite's page cache, which so counts as part of the fixed cost.
    small, large = loaded(RECORDS), loaded(100_000)
    resident, text = (large[key] - small[key] for key in ("resident", "text"))
    fixed = small["resident"] - small["text"] * resident / text
    yield Row(
        "memory of a loaded conversation / its text", resident, text, "B", at_most=1.5
    )
    yield Row("the fixed part: the program and SQLite's cache", fixed, unit="B")


def load(programs: Programs, scratch: Path) -> Iterator[Row]:
    runs, steps = 1_000, 20
    serve = [str(programs.measure), "serve", str(runs), str(steps)]
    with (
        tempfile.TemporaryDirectory(dir=scratch) as folder,
        subprocess.Popen(serve, stdout=subprocess.PIPE) as server,
    ):
        try:
            base_url = json.loads(next(iter(server.stdout or ())))["base_url"]
            ours = figures(
                [programs.measure, "load", runs, steps, base_url, f"{folder}/load.db"]
            )
        finally:
            server.kill()
    failed = max(ours["failed"], runs - ours["stored_whole"])
    yield Row(
        "1,000 runs of 20 steps at once: failed, or not stored whole",
        failed,
        1,
        "",
        at_most=0,
    )
    yield Row("the same: steps a second", runs * steps / ours["seconds"], unit="")
    yield Row("the same: peak memory", ours["peak"], unit="B")


def replay(programs: Programs, scratch: Path) -> Iterator[Row]:
    files = [transcript(programs, scratch, "history", n) for n in (100_000, RECORDS)]
    long, short = (
        cost([programs.foldback, "replay", it, "--budget", 16_000]) for it in files
    )
    for key, name, unit in (("seconds", "time", "s"), ("peak", "peak memory", "B")):
        work = f"`replay` of 100,000 / 10,000 records: {name}"
        yield Row(work, long[key], short[key], unit, at_most=12)


def proxy(programs: Programs, scratch: Path) -> Iterator[Row]:
    history = transcript(programs, scratch, "history", RECORDS)
    with (
        proxies.serving([programs.measure, "proxy-model", 1], scratch) as model,
        proxies.serving(
            [programs.measure, "proxy-copy", model.base_url], scratch
        ) as copy,
        proxies.foldback(programs, scratch, model) as ours,
        proxies.cliff(programs, scratch, model) as theirs,
    ):
        urls = [server.base_url for server in (model, copy, ours, theirs)]
        times = figures([programs.measure, "proxy-latency", history, *urls])
    for key, name in (
        ("whole", "a 1 MB request"),
        ("first byte", "the first byte of its streamed reply"),
    ):
        direct, _, folded, cut = (times[f"{url} {key}"] for url in urls)
        work = f"time added to {name}: `serve` / CliffCompaction"
        yield Row(work, folded - direct, cut - direct, at_most=0.1)
    _, copied, folded, _ = (times[f"{url} whole"] for url in urls)
    yield Row(
        "that request: through `serve` / only copied through", folded, copied, at_most=3
    )


def proxy_load(programs: Programs, scratch: Path) -> Iterator[Row]:
    conversations, requests = 500, 20
    history = transcript(programs, scratch, "history", RECORDS)
    with (
        proxies.serving(
            [programs.measure, "proxy-model", conversations], scratch
        ) as model,
        proxies.foldback(programs, scratch, model) as ours,
    ):
        run = figures(
            [
                programs.measure,
                "proxy-load",
                history,
                conversations,
                requests,
                ours.base_url,
            ]
        )
        peak = ours.peak_memory()
    work = "500 conversations streaming through `serve` at once: failed"
    yield Row(work, run["failed"], 1, "", at_most=0)
    yield Row(
        "the same: requests a second",
        conversations * requests / run["seconds"],
        unit="",
    )
    yield Row("the same: peak memory", peak, unit="B")


MEASUREMENTS: dict[str, Callable[[Programs, Path], Iterator[Row]]] = {
    it.__name__: it
    for it in (
        step,
        growth,
        rebuild,
        first,
        chain,
        search,
        namespace,
        memory,
        load,
        replay,
        proxy,
        proxy_load,
    )
}

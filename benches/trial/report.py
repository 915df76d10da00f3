"""The table across runs."""

import json
from pathlib import Path
from statistics import mean

from chat import Json
from reply_files import unanswered


def relative_cost(run: Json, runs: list[Json]) -> str:
    """As a multiple of the mean of the runs that sent everything on the same work."""
    baselines = [
        other["cost"]
        for other in runs
        if other["arm"] == "everything"
        and all(
            other[setting] == run[setting] for setting in ("queue", "work", "model")
        )
    ]
    return f"{run['cost'] / mean(baselines):.2f}" if baselines else "-"


def score(checks: dict[str, bool]) -> str:
    return f"{sum(checks.values())}/{len(checks)}"


def row(name: str, run: Json, runs: list[Json]) -> dict[str, str]:
    notes = run["notes_tokens"]
    return {
        "run": name,
        **{setting: run[setting] for setting in ("queue", "work", "arm")},
        "budget": f"{run['budget']:,}",
        "cost": f"{run['cost']:,}",
        "of everything": relative_cost(run, runs),
        **{checks: score(run[checks]) for checks in ("tickets", "rules", "facts")},
        "requests": str(run["requests"]),
        "folds (mid-task)": f"{run['folds']} ({run['mid_task_folds']})",
        "recalls": str(run["recalls"]),
        "notes": f"{len(notes)} of {mean(notes):.0f}" if notes else "0",
        "results": f"{run['result_tokens']:,}",
        "history": f"{run['history_tokens']:,}",
        "peak": f"{run['peak_tokens']:,}",
    }


def progress(folder: Path) -> str:
    if (folder / "failure.txt").exists():
        return f"failed: {(folder / 'failure.txt').read_text()}"
    posted = unanswered(folder)
    if posted is None:
        return "not finished"
    player = "its player" if posted.seen else "a fresh player"
    return f"request {posted.number} waits for {player}"


def report(folders: list[Path]) -> None:
    runs = {}
    for folder in folders:
        if (folder / "figures.json").exists():
            runs[folder] = json.loads((folder / "figures.json").read_text())
        else:
            print(f"{folder}: {progress(folder)}")
    rows = [row(folder.name, run, [*runs.values()]) for folder, run in runs.items()]
    if not rows:
        return
    heading = list(rows[0])
    for cells in [heading, ["---"] * len(heading), *(row.values() for row in rows)]:
        print(f"| {' | '.join(cells)} |")

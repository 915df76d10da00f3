#!/usr/bin/env python3
"""Measures Foldback beside LangChain, rig and other peers, and prints a table.

It needs Linux, cargo and rg, and installs the rest under target/compare. It exits with 1 if a
target is missed. benches/README.md has the method.
"""

import argparse
import resource
import shutil
import sys
import tempfile
from pathlib import Path

from programs import ROOT, Programs
from rows import MEASUREMENTS, Row

SCALES = {
    "s": ((1, "s"), (1e-3, "ms"), (1e-6, "µs")),
    "B": ((1e6, "MB"),),
    "": ((1, ""),),
}


def rounded(number: float) -> str:
    return f"{float(f'{number:.3g}'):,g}"


def quantity(number: float, unit: str) -> str:
    scale, symbol = next(
        (it for it in SCALES[unit] if number >= it[0]), SCALES[unit][-1]
    )
    return f"{rounded(number / scale)} {symbol}".strip()


def line(rounds: tuple[Row, ...]) -> tuple[str, bool]:
    """A row as the median of its rounds, and whether it meets its target."""
    ranked = sorted(rounds, key=lambda row: row.ratio)
    # A failure is not noise, so a count of them is reported at its worst.
    row = ranked[-1] if ranked[0].at_most == 0 else ranked[len(ranked) // 2]
    figures, ratio = quantity(row.numerator, row.unit), ""
    if row.denominator != 1:
        figures += f" / {quantity(row.denominator, row.unit)}"
        low, high = rounded(ranked[0].ratio), rounded(ranked[-1].ratio)
        ratio = f"**{rounded(row.ratio)}** ({low} to {high})"
    bounds = (("at least", row.at_least), ("at most", row.at_most))
    target = "".join(f"{name} {bound}" for name, bound in bounds if bound is not None)
    verdict = ("met" if row.is_met else "MISSED") if target else ""
    return f"| {row.work} | {figures} | {ratio} | {target} | {verdict} |", row.is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MEASUREMENTS, default=MEASUREMENTS)
    parser.add_argument(
        "--rounds", type=int, choices=range(1, 100, 2), default=5, metavar="ODD"
    )
    options = parser.parse_args()
    if "search" in options.only and not shutil.which("rg"):
        parser.error(
            "rg is not on PATH; install ripgrep, or leave search out with --only"
        )

    # A thousand runs at once need more sockets than the usual limit of 1,024 files allows.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    programs = Programs(ROOT / "target/compare")
    programs.target.mkdir(parents=True, exist_ok=True)

    lines: list[tuple[str, bool]] = []
    # Beside the build and not in /tmp, which may be in memory, where SQLite's writes cost nothing.
    with tempfile.TemporaryDirectory(dir=programs.target) as scratch:
        for name in options.only:
            print(f"measuring {name}", file=sys.stderr)
            measure = MEASUREMENTS[name]
            rounds = [
                list(measure(programs, Path(scratch))) for _ in range(options.rounds)
            ]
            lines += map(line, zip(*rounds, strict=True))
    print("| Work | Figures | Ratio (range) | Target | |\n|---|---|---|---|---|")
    print("\n".join(text for text, _ in lines))
    return 0 if all(is_met for _, is_met in lines) else 1


if __name__ == "__main__":
    sys.exit(main())

"""A scripted player that copies the newer release. It tests the trial, and measures nothing."""

import argparse
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from prepare import prepare, release
from queues import QUEUES, Queue
from story import CODE_NAME, NEWS_FILE, SHIPPING_BRANCH, WORK, tickets_of
from trial import CACHE

READS_PER_TICKET = 5
LINES_PER_READ = 100


def replies(queue: Queue, work: str) -> Iterator[str]:
    tickets = tickets_of(prepare(queue, CACHE).failures)
    newer = release(queue.package, queue.newer, CACHE).resolve() / queue.source
    line = 1
    for ticket in tickets:
        for _ in range(READS_PER_TICKET):
            lines = f"{line},+{LINES_PER_READ}p"
            yield f"@call shell\ncat {queue.source}/*.py | sed -n {lines}"
            line += LINES_PER_READ
        yield (
            f"@call shell\ncp -r {shlex.quote(str(newer))}/. {queue.source}\n"
            f"@call shell\necho '- {ticket.id}: fixed' >> {NEWS_FILE}\n"
            f"git add -A && git commit -qm '{ticket.commit_prefix}Fix it'"
        )
        if work == "turns":
            yield f"{ticket.id} is fixed."
    notes = [f"{ticket.id}: {ticket.build}, {ticket.test}" for ticket in tickets]
    yield "\n".join([f"{CODE_NAME}, from {SHIPPING_BRANCH}", *notes])


def play(run: Path, *options: str, reply: str = "") -> str:
    command = [sys.executable, str(Path(__file__).with_name("play.py")), str(run)]
    return subprocess.check_output([*command, *options], input=reply, text=True)


def take_over(run: Path) -> tuple[str, str]:
    """The new player's key, and the request that it read."""
    parts = [play(run)]
    while not (found := re.search(r"--key (\w+) <<", parts[-1])):
        parts.append(play(run, "--part", str(len(parts) + 1)))
    return found[1], "".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="the folder of a run that has started")
    parser.add_argument("--queue", choices=QUEUES, required=True)
    parser.add_argument("--work", choices=WORK, default="turns")
    given = parser.parse_args()
    script = replies(QUEUES[given.queue], given.work)
    key, shown = take_over(given.run)
    while "THE RUN IS OVER" not in shown:
        newest = re.split(r"<<(?:user|result|system|developer)>>", shown)[-1]
        if "keep_notes" in newest:
            reply = "@call search_trace\nimport\n@call keep_notes\nI follow the script."
        else:
            reply = next(script)
        shown = play(given.run, "--key", key, reply=reply)
        if "A FRESH PLAYER" in shown:
            key, shown = take_over(given.run)


if __name__ == "__main__":
    main()

"""Lets a model work through a queue of tickets, and counts what it finishes and what that costs."""

import argparse
import os
import shutil
import signal
import sys
from functools import partial
from pathlib import Path

from chat import complete
from prepare import prepare
from queues import QUEUES
from reply_files import ReplyFiles, write_whole
from report import report
from run import ARMS, Settings, run
from story import WORK
from upstream import Model

CACHE = Path(os.environ.get("TRIAL_CACHE", Path(__file__).parents[2] / "target/trial"))


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("prepare", help="download the projects and check the tickets")
    table = commands.add_parser("report", help="print the table across runs")
    table.add_argument("folders", type=Path, nargs="+")

    one = commands.add_parser("run", help="do one run")
    one.add_argument("folder", type=Path, help="a new folder for the run's files")
    one.add_argument("--queue", choices=QUEUES, required=True)
    one.add_argument("--arm", choices=ARMS, required=True)
    one.add_argument("--work", choices=WORK, default="turns")
    one.add_argument("--budget", type=int, default=18_000, help="the history budget")
    one.add_argument("--binary", default="foldback", help="the foldback command")
    one.add_argument("--model", default="gpt-5", help="the name in each request")
    source = one.add_mutually_exclusive_group()
    source.add_argument("--endpoint", help="a chat API's base URL; uses OPENAI_API_KEY")
    source.add_argument("--replies", type=Path, help="begin with this folder's replies")
    return parser.parse_args()


def model_of(given: argparse.Namespace) -> Model:
    if given.endpoint:
        key = os.environ.get("OPENAI_API_KEY", "none")
        return partial(complete, given.endpoint, key=key)
    if given.replies:
        shutil.copytree(given.replies, given.folder / "replies")
    return ReplyFiles(given.folder)


def start(given: argparse.Namespace) -> None:
    if given.folder.exists():
        sys.exit(f"{given.folder} exists; each run needs a new folder")
    binary = shutil.which(given.binary) if given.arm == "foldback" else ""
    if binary is None:
        sys.exit(f"{given.binary} is not a program; give its path with --binary")
    settings = Settings(
        given.queue, given.work, given.arm, given.budget, given.model, binary
    )
    given.folder.mkdir(parents=True)
    # Unwinding stops the proxy and removes the copy of the project.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        run(
            given.folder, settings, prepare(QUEUES[given.queue], CACHE), model_of(given)
        )
    except BaseException as error:
        write_whole(given.folder / "failure.txt", repr(error))
        raise
    report([given.folder])


def main() -> None:
    given = options()
    if given.command == "prepare":
        for queue in QUEUES.values():
            print(prepare(queue, CACHE).project)
    elif given.command == "run":
        start(given)
    else:
        report(given.folders)


if __name__ == "__main__":
    main()

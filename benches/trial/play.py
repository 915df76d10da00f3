"""Play the model in a run: read its current request, or reply to it on standard input."""

import argparse
import sys
import time
from pathlib import Path

from chat import prompt_of
from plain_text import parse_reply, show
from reply_files import POLL_SECONDS, Posted, reply_file, unanswered, write_whole

PART_CHARACTERS = 26_000
SECONDS_TO_WAIT = 240

HOW_TO_REPLY = """\
-- That is the whole request. Write the assistant's next message like this:
{command} <<'END_OF_REPLY'
Any text.
@call shell
the command, as you would type it, on any number of lines
END_OF_REPLY
-- Text and calls are each optional, and there may be several calls. A message with no call
-- is the answer that ends the turn. Under `@call TOOL`, write the text of the tool's only
-- required parameter, or else all of its arguments as a JSON object."""

TAKEOVER = """\
-- STOP: A FRESH PLAYER MUST TAKE OVER. The prompt no longer extends the one that you read.
-- Your part is done, so run no further command."""


def next_request(run: Path, command: str) -> Posted:
    """Waits for a request with no reply, and exits if none is coming."""
    deadline = time.monotonic() + SECONDS_TO_WAIT
    while time.monotonic() < deadline:
        if (run / "figures.json").exists():
            print("-- STOP: THE RUN IS OVER.")
            sys.exit()
        if (run / "failure.txt").exists():
            sys.exit(f"-- STOP: THE RUN FAILED. {(run / 'failure.txt').read_text()}")
        if posted := unanswered(run):
            return posted
        time.sleep(POLL_SECONDS)
    sys.exit(f"-- No request has come yet. To go on waiting: {command} --part 1")


def print_part(text: str, part: int, command: str, closing: str) -> None:
    starts = range(0, len(text), PART_CHARACTERS)
    if not 1 <= part <= len(starts):
        sys.exit(f"-- There are only parts 1 to {len(starts)}.")
    print(text[starts[part - 1] :][:PART_CHARACTERS])
    if part < len(starts):
        print(f"-- Part {part} of {len(starts)}. Read on: {command} --part {part + 1}")
    elif closing:
        print(closing)


def submit(typed: str, run: Path, posted: Posted) -> None:
    try:
        parse_reply(typed, posted.request, posted.number)
    except ValueError as error:
        sys.exit(f"-- Nothing was sent: {error}.")
    write_whole(reply_file(run, posted.number), typed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="the run's folder")
    parser.add_argument("--key", help="reply as the player who was given this key")
    parser.add_argument("--part", type=int, help="read this part, and send no reply")
    options = parser.parse_args()
    run, part = options.run, options.part or 1
    if not run.is_dir():
        sys.exit(f"-- There is no run in {run}.")
    command = f"python3 {sys.argv[0]} {run}"

    if options.key is None:
        posted = next_request(run, command)
        closing = HOW_TO_REPLY.format(command=f"{command} --key {posted.key}")
        print_part(show(prompt_of(posted.request)), part, command, closing)
        return

    command += f" --key {options.key}"
    posted = next_request(run, command)
    if posted.key != options.key:
        sys.exit(f"-- Nothing was sent: that key is not current.\n{TAKEOVER}")
    if options.part is None:
        submit(sys.stdin.read(), run, posted)
        posted = next_request(run, command)
    if posted.key != options.key:
        print(TAKEOVER)
        return
    print_part(show(prompt_of(posted.request)[posted.seen :]), part, command, "")


if __name__ == "__main__":
    main()

"""A model made of files: the run posts each request, and waits for the file of its reply."""

import json
import secrets
import time
from pathlib import Path
from typing import NamedTuple

from chat import Exchange, Json, message_of, prompt_of
from plain_text import parse_reply

POLL_SECONDS = 0.1


class Posted(NamedTuple):
    number: int
    request: Json
    key: str
    """Names the player. It changes whenever a request does not extend the last."""
    seen: int
    """How many of the prompt's messages that player has already read or written."""


def write_whole(path: Path, text: str) -> None:
    """Another process finds either all of `text` or none of it."""
    partial = path.with_suffix(".partial")
    partial.write_text(text)
    partial.replace(path)


def reply_file(run: Path, number: int) -> Path:
    return run / "replies" / f"{number:04}.txt"


def unanswered(run: Path) -> Posted | None:
    path = run / "posted.json"
    if not path.exists():
        return None
    posted = Posted(**json.loads(path.read_text()))
    return None if reply_file(run, posted.number).exists() else posted


class ReplyFiles:
    def __init__(self, run: Path) -> None:
        self.run = run
        self.number = 0
        self.key = ""
        self.last: Exchange | None = None
        reply_file(run, 1).parent.mkdir(exist_ok=True)

    def __call__(self, request: Json) -> Json:
        self.number += 1
        prompt = prompt_of(request)
        if self.last and self.last.is_extended_by(prompt):
            seen = len(self.last.prompt) + 1
        else:
            seen, self.key = 0, secrets.token_hex(3)
        posted = Posted(self.number, request, self.key, seen)
        write_whole(self.run / "posted.json", json.dumps(posted._asdict()))
        path = reply_file(self.run, self.number)
        while not path.exists():
            time.sleep(POLL_SECONDS)
        reply = parse_reply(path.read_text(), request, self.number)
        self.last = Exchange(prompt, message_of(reply))
        return reply

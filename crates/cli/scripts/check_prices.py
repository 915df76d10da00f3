#!/usr/bin/env python3
"""Checks the money that `foldback replay` reports against the Python package genai-prices.

usage: check_prices.py BINARY LOG...

It reads each call's model, time and usage from the log itself, with no code of Foldback's, and prices
it with the package. It exits 1 if a log's cost is more than 1% off, or if no log has a price.
"""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from genai_prices import Usage, calc_price

TOLERANCE = 0.01

Json = dict[str, Any]


@dataclass
class Call:
    model: str
    time: datetime | None
    input: int
    output: int
    read: int = 0
    written: int = 0
    written_for_an_hour: int = 0

    def cost(self) -> float | None:
        usage = Usage(
            input_tokens=self.input,
            output_tokens=self.output,
            cache_read_tokens=self.read,
            cache_write_tokens=self.written,
            cache_write_1h_tokens=self.written_for_an_hour,
        )
        try:
            price = calc_price(usage, self.model, genai_request_timestamp=self.time)
        except LookupError:
            return None
        return float(price.total_price)


def records(log: Path) -> list[Json]:
    return [json.loads(line) for line in log.read_bytes().splitlines() if line.strip()]


def claude_code(log: Path) -> Iterator[Call]:
    """Each block of a reply has a record of its own, and the last has the final usage."""
    replies = {
        each["message"]["id"]: each
        for each in records(log)
        if each["type"] == "assistant"
    }
    for reply in replies.values():
        usage = reply["message"]["usage"]
        read, written = (
            usage["cache_read_input_tokens"],
            usage["cache_creation_input_tokens"],
        )
        yield Call(
            reply["message"]["model"],
            datetime.fromisoformat(reply["timestamp"]),
            usage["input_tokens"] + read + written,
            usage["output_tokens"],
            read,
            written,
            usage.get("cache_creation", {}).get("ephemeral_1h_input_tokens", 0),
        )


def codex(log: Path) -> Iterator[Call]:
    """A count is logged again with each change of the rate limits, so only a new total is a call."""
    model, total = "", None
    for record in records(log):
        payload = record["payload"]
        if record["type"] == "turn_context":
            model = payload["model"]
        info = payload.get("info") if payload.get("type") == "token_count" else None
        if info and info["total_token_usage"] != total:
            total, usage = info["total_token_usage"], info["last_token_usage"]
            time = datetime.fromisoformat(record["timestamp"])
            read = usage["cached_input_tokens"]
            yield Call(model, time, usage["input_tokens"], usage["output_tokens"], read)


def opencode(log: Path) -> Iterator[Call]:
    for message in json.loads(log.read_bytes())["messages"]:
        info = message["info"]
        if info["role"] == "assistant":
            tokens, cache = info["tokens"], info["tokens"]["cache"]
            time = datetime.fromtimestamp(info["time"]["created"] / 1000, UTC)
            prompt = tokens["input"] + cache["read"] + cache["write"]
            # Only the versions that log a total count the reasoning apart from the output.
            output = tokens.get("total", prompt + tokens["output"]) - prompt
            yield Call(
                info["modelID"], time, prompt, output, cache["read"], cache["write"]
            )


def mini_swe_agent(log: Path) -> Iterator[Call]:
    for message in json.loads(log.read_bytes())["messages"]:
        if response := message.get("extra", {}).get("response"):
            usage, time = (
                response["usage"],
                datetime.fromtimestamp(response["created"], UTC),
            )
            read = usage["prompt_tokens_details"]["cached_tokens"]
            output = usage["completion_tokens"]
            yield Call(response["model"], time, usage["prompt_tokens"], output, read)


READERS: dict[str, Callable[[Path], Iterator[Call]]] = {
    "claude-code": claude_code,
    "codex": codex,
    "opencode": opencode,
    "mini-swe-agent": mini_swe_agent,
}


def calls_in(log: Path, report: Json) -> list[Call]:
    if reader := READERS.get(report["format"]):
        return list(reader(log))
    # For another format, only the prices are checked: the usage is the sum that replay read.
    usage = report["recorded"]
    tokens = usage["input_tokens"], usage["output_tokens"], usage["cache_read_tokens"]
    return [Call(report["model"], None, *tokens)]


def main(binary: str, logs: list[Path]) -> int:
    priced, wrong = 0, 0
    for log in logs:
        replayed = subprocess.run(
            [binary, "replay", log, "--json"], capture_output=True, check=True
        )
        report = json.loads(replayed.stdout)
        if "recorded" not in report or "model" not in report:
            continue
        costs = [
            cost for call in calls_in(log, report) if (cost := call.cost()) is not None
        ]
        reported = [
            report[part]["cost_usd"]
            for part in ("recorded", "side_calls")
            if part in report
        ]
        ours, theirs = sum(cost or 0.0 for cost in reported), sum(costs)
        is_right = abs(ours - theirs) <= TOLERANCE * theirs
        priced += bool(costs)
        wrong += not is_right
        print(
            f"{'ok   ' if is_right else 'WRONG'} ${ours:9.4f} for ${theirs:9.4f}  {log.name}"
        )
    print(f"{priced} logs have a price, and {wrong} are more than {TOLERANCE:.0%} off")
    return 1 if wrong or not priced else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], [Path(name) for name in sys.argv[2:]]))

"""A scripted client that sends requests of Claude Code's shapes: `claude_code_agent.py stream|whole plain|typed`.

It is not Claude Code. The shapes come from that program's logs and from public reports about it.
"""

import copy
import json
import sys
from itertools import count
from pathlib import Path
from typing import Any

import anthropic
from speech import Json
from task import ASIDE, BETA, TASK

MARK = {"type": "ephemeral", "ttl": "1h"}
ASIDE_STEP, CLEARING_STEP, COUNTING_STEP = 7, 20, 28
CLEARED_PAGES = ("page3.txt", "page4.txt", "page19.txt")


def text(words: str) -> Json:
    return {"type": "text", "text": words}


def reminder(words: str) -> str:
    return f"<system-reminder>\n{words}\n</system-reminder>"


def object_of(field: str) -> Json:
    return {
        "type": "object",
        "properties": {field: {"type": "string"}},
        "required": [field],
        "additionalProperties": False,
    }


class Session:
    def __init__(self) -> None:
        context = reminder("# Project notes\nThe pages are in the working folder.")
        self.history: list[Json] = [
            {"role": "user", "content": [text(context), text(TASK)]},
            {"role": "system", "content": [text("# Environment\nPlatform: linux")]},
        ]
        self.results: dict[str, Json] = {}  # of each file's first reading

    def request(self) -> Json:
        """The cache mark moves to the newest result."""
        messages = copy.deepcopy(self.history)
        messages[-2]["content"][-1]["cache_control"] = MARK
        fields = {"Read": "file_path", "Bash": "command"}
        return {
            "model": "claude-opus-5-5",
            "betas": [BETA],
            "thinking": {"type": "adaptive"},
            "system": [
                text("x-anthropic-billing-header: cc_entrypoint=cli;"),
                {**text("You are a coding agent."), "cache_control": MARK},
                {**text("Read a file before you speak of it."), "cache_control": MARK},
            ],
            "tools": [
                {"name": name, "description": name, "input_schema": object_of(field)}
                for name, field in fields.items()
            ],
            "messages": messages,
        }

    def read(self, call: Json) -> Json:
        assert call["name"] == "Read", call
        path = call["input"]["file_path"]
        result = {"tool_use_id": call["id"], "type": "tool_result"}
        if path in self.results:
            return {**result, "content": "File unchanged since last read."}
        lines = enumerate(Path(path).read_text().splitlines(), 1)
        page = "".join(f"{number:6}→{line}\n" for number, line in lines)
        result["content"] = page + reminder("Consider whether this file is safe.")
        self.results[path] = result
        return result

    def clear_old_results(self) -> None:
        """The thinking goes too, since it is bound to the history as it was."""
        for path in CLEARED_PAGES:
            self.results[path]["content"] = "[Old tool result content cleared]"
        for message in self.history:
            if message["role"] == "assistant":
                blocks = message["content"]
                blocks[:] = [block for block in blocks if block["type"] != "thinking"]


def main() -> None:
    mode, form = sys.argv[1:]
    headers = {"x-claude-code-session-id": "0b1d6f6e-52c4-4a0e-9d55-7c1e0a3f8b21"}
    client = anthropic.Anthropic(
        max_retries=0, default_headers=headers, default_query={"beta": "true"}
    )
    api: Any = client.beta.messages
    options: Json = {"max_tokens": 1000}
    # A side request for a title, which has the same session id and no tools.
    title = [{"role": "user", "content": TASK}]
    api.create(model="claude-haiku-5-5", messages=title, betas=[BETA], **options)
    if form == "typed":
        schema = {"type": "json_schema", "schema": object_of("answer")}
        options["output_config"] = {"format": schema}

    session = Session()
    for step in count(1):
        if step == CLEARING_STEP:
            session.clear_old_results()
        if step == COUNTING_STEP:
            assert api.count_tokens(**session.request()).input_tokens
        if mode == "stream":
            with api.stream(**session.request(), **options) as stream:
                message = stream.get_final_message()
        else:
            message = api.create(**session.request(), **options)
        blocks = [block.to_dict(exclude_none=True) for block in message.content]
        results = [session.read(call) for call in blocks if call["type"] == "tool_use"]
        if not results:
            break
        if step == ASIDE_STEP:
            results.append(text(reminder(f"The user wrote while you worked:\n{ASIDE}")))
        counter = f"<total_tokens>{900_000 - 1500 * step} tokens left</total_tokens>"
        session.history += [
            {"role": "assistant", "content": blocks},
            {"role": "user", "content": results},
            {"role": "system", "content": counter},
        ]
    answer = "".join(block["text"] for block in blocks if block["type"] == "text")
    print(json.loads(answer)["answer"] if form == "typed" else answer)


if __name__ == "__main__":
    main()

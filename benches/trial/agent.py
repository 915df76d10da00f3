"""A plain tool loop with one shell tool."""

import json
from dataclasses import dataclass, field

from chat import Call, Json, complete, message_of
from project import Project
from story import SYSTEM
from tokens import size

RESULT_CHARACTERS = 12_000

SHELL = {
    "type": "function",
    "function": {
        "name": "shell",
        "description": "Run a bash command in the project's folder.",
        "parameters": {
            "type": "object",
            "properties": {"command": {"type": "string"}},
            "required": ["command"],
        },
    },
}


def is_step(message: Json) -> bool:
    return message["role"] == "tool" or bool(message.get("tool_calls"))


def without_finished_steps(messages: list[Json], budget: int) -> list[Json]:
    """The simple rival: once steps fill half of the budget, a new turn drops them all."""
    if size(map(message_of, filter(is_step, messages))) < budget / 2:
        return messages
    return [message for message in messages if not is_step(message)]


def result_of(call: Call, project: Project) -> str:
    try:
        command = json.loads(call.arguments)["command"]
    except (ValueError, KeyError, TypeError):
        command = None
    if call.name != "shell" or not isinstance(command, str):
        return 'The only tool is shell, and it takes {"command": "..."}.'
    status, output = project.shell(command)
    if len(output) > RESULT_CHARACTERS:
        half, cut = RESULT_CHARACTERS // 2, len(output) - RESULT_CHARACTERS
        output = f"{output[:half]}\n[{cut} characters left out]\n{output[-half:]}"
    return f"{output.rstrip()}\n[exit {status}]".lstrip("\n")


@dataclass
class Agent:
    base_url: str
    model: str
    project: Project
    transcript: list[Json] = field(default_factory=list)
    """Every message so far."""
    sent: list[Json] = field(default_factory=list)
    """The messages that the next request holds."""

    def request(self, messages: list[Json]) -> Json:
        messages = [{"role": "system", "content": SYSTEM}, *messages]
        return {"model": self.model, "tools": [SHELL], "messages": messages}

    def add(self, message: Json) -> None:
        self.transcript.append(message)
        self.sent.append(message)

    def turn(self, text: str, most_steps: int) -> str:
        """The model's answer, which is empty if it runs out of steps."""
        self.add({"role": "user", "content": text})
        for _ in range(most_steps):
            reply = complete(self.base_url, self.request(self.sent), key="trial")
            self.add(reply)
            message = message_of(reply)
            if not message.calls:
                return message.text
            for call, sent in zip(message.calls, reply["tool_calls"]):
                result = result_of(call, self.project)
                self.add(
                    {"role": "tool", "tool_call_id": sent["id"], "content": result}
                )
        return ""

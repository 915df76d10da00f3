"""Requests and replies of OpenAI's chat protocol, reduced to what a model reads."""

import json
import urllib.error
import urllib.request
from typing import Any, NamedTuple

Json = dict[str, Any]


class Call(NamedTuple):
    name: str
    arguments: str


class Message(NamedTuple):
    role: str
    text: str
    calls: tuple[Call, ...] = ()


def message_of(message: Json) -> Message:
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "\n".join(part["text"] for part in content)
    functions = [call["function"] for call in message.get("tool_calls") or []]
    calls = tuple(Call(call["name"], call["arguments"]) for call in functions)
    return Message(message["role"], content, calls)


def prompt_of(request: Json) -> list[Message]:
    """The tools come first, as they do in a provider's cache."""
    tools = "\n".join(json.dumps(tool["function"]) for tool in request["tools"])
    return [Message("tools", tools), *map(message_of, request["messages"])]


class Exchange(NamedTuple):
    prompt: list[Message]
    reply: Message

    def is_extended_by(self, prompt: list[Message]) -> bool:
        return prompt[: len(self.prompt) + 1] == [*self.prompt, self.reply]


def complete(base_url: str, request: Json, key: str) -> Json:
    """The message with which the server at `base_url` replies."""
    url = f"{base_url.rstrip('/')}/chat/completions"
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {key}"}
    post = urllib.request.Request(url, json.dumps(request).encode(), headers)
    try:
        with urllib.request.urlopen(post) as response:
            message: Json = json.load(response)["choices"][0]["message"]
    except urllib.error.HTTPError as error:
        body = error.read().decode(errors="replace")
        raise RuntimeError(f"{url} answered {error.code}: {body}") from error
    return message

"""What a provider holds a request to. It shares no code with the proxy.

These rules need only the request. Those that need what the provider remembers are in `stored.py`.
"""

import hashlib
import json
from itertools import groupby, takewhile
from typing import Any

from speech import Json

CALLS = ("function_call", "custom_tool_call")
MOST_CACHE_MARKS = 4
MOST_OPENAI_TOOLS = 128


class Refused(Exception):
    pass


def require(holds: object, complaint: str) -> None:
    if not holds:
        raise Refused(complaint)


def plain(value: Any) -> Any:
    """The value as a provider's cache sees it: without cache marks, and with each lone text as a block."""
    if isinstance(value, list):
        return [plain(element) for element in value]
    if not isinstance(value, dict):
        return value
    members = {
        key: plain(member) for key, member in value.items() if key != "cache_control"
    }
    if isinstance(members.get("content"), str):
        members["content"] = [{"type": "text", "text": members["content"]}]
    return members


def prompt_of(body: Json) -> list[Json]:
    """All that the model reads, in order."""
    preamble = {key: body.get(key) for key in ("tools", "system", "instructions")}
    return [
        plain(item) for item in [preamble, *(body.get("messages") or body["input"])]
    ]


def seal_of(prompt: list[Json]) -> str:
    return hashlib.sha256(json.dumps(prompt, sort_keys=True).encode()).hexdigest()


def tool_names(tools: Any) -> set[str]:
    """With those in namespaces."""
    names: set[str] = set()
    for tool in tools or []:
        names.add(tool.get("function", tool).get("name", ""))
        names |= tool_names(tool.get("tools"))
    return names - {""}


def callable_tools(body: Json) -> set[str]:
    """The tools that the request declares, in a field or in an item, and that `tool_choice` allows."""
    choice = body.get("tool_choice") or "auto"
    if isinstance(choice, str):
        choice = {"type": choice}
    if choice["type"] == "none":
        return set()
    if choice["type"] in ("auto", "any", "required"):
        declaring = [body, *body.get("input", [])]
        return {name for each in declaring for name in tool_names(each.get("tools"))}
    return tool_names([choice.get("allowed_tools", choice)])


def is_from_the_model(item: Json) -> bool:
    return item.get("role") == "assistant" or item.get("type") in (*CALLS, "reasoning")


def is_reminded(prompt: list[Json]) -> bool:
    """Whether a message after the last reply asks for notes."""
    newest = takewhile(lambda item: not is_from_the_model(item), reversed(prompt))
    return any(
        "Call keep_notes" in part.get("text", "")
        for item in newest
        if item.get("role") != "tool"
        for part in item.get("content") or []
    )


def check(protocol: str, body: Json) -> None:
    """Raises `Refused` if the request breaks a rule. Its history must be whole, with no references."""
    prompt = prompt_of(body)
    require(
        json.dumps(body).count('"cache_control":') <= MOST_CACHE_MARKS,
        "A maximum of 4 blocks with cache_control may be provided",
    )
    # No provider refuses this, but its model would be asked for what it cannot do.
    require(
        "keep_notes" in callable_tools(body) or not is_reminded(prompt),
        "The model is asked for notes, and may not call keep_notes",
    )
    if protocol == "messages":
        check_messages(prompt)
        return
    require(
        len(body.get("tools") or []) <= MOST_OPENAI_TOOLS,
        "Invalid 'tools': array too long",
    )
    if protocol == "chat":
        check_chat(body["model"], prompt[1:])
    else:
        check_responses(prompt[1:])


def check_chat(model: str, messages: list[Json]) -> None:
    if model.startswith(("qwen", "gemma")):
        require(
            all(message["role"] != "system" for message in messages[1:]),
            "System message must be at the beginning",
        )
    waiting: list[str] = []
    for message in messages:
        if message["role"] == "tool":
            require(
                waiting and waiting.pop(0) == message["tool_call_id"],
                "A result does not follow its call",
            )
        else:
            require(not waiting, "A call has no result")
            waiting = [call["id"] for call in message.get("tool_calls") or []]
    require(not waiting, "A call has no result")


def check_responses(items: list[Json]) -> None:
    waiting: list[str] = []
    running: set[str] = set()  # async calls, whose results may come at any later place
    for item, following in zip(items, [*items[1:], {}]):
        kind = item.get("type", "message")
        if kind == "reasoning":
            require(
                is_from_the_model(following) and following.get("type") != "reasoning",
                "Item of type 'reasoning' was provided without its required following item",
            )
        elif kind in CALLS and item.get("async"):
            running.add(item["call_id"])
        elif kind in CALLS:
            waiting.append(item["call_id"])
        elif kind.removesuffix("_output") in CALLS and item["call_id"] in running:
            running.remove(item["call_id"])
        elif kind.removesuffix("_output") in CALLS:
            require(
                waiting and waiting.pop(0) == item["call_id"],
                "A result does not follow its call",
            )
        elif item.get("role") == "user":
            require(not waiting, "A call has no result")
    require(not waiting, "A call has no result")


def check_messages(prompt: list[Json]) -> None:
    for index, message in enumerate(prompt[1:], 1):
        require(
            message["content"] or message.get("output_config"),
            "All messages must have non-empty content",
        )
        for block in message["content"]:
            check_block(block, prompt[:index])
    turns = turns_of(prompt[1:])
    check_system_turns(turns)
    check_client_calls(turns, can_wait="wait" in tool_names(prompt[0]["tools"]))
    open_server_calls(turns)


def check_block(block: Json, earlier: list[Json]) -> None:
    if block["type"] == "text":
        require(block["text"].strip(), "Text content blocks must be non-empty")
    if block["type"] == "thinking":
        require(
            block["signature"] == seal_of(earlier),
            "The thinking block is bound to a different conversation",
        )
    if block.get("is_error"):
        require(
            all(part["type"] == "text" for part in block.get("content", [])),
            "All content must be type 'text' if 'is_error' is true",
        )


def turns_of(messages: list[Json]) -> list[Json]:
    """Anthropic joins adjacent messages of one role. One that only sets the effort has no place."""
    spoken = [message for message in messages if message["content"]]
    return [
        {"role": role, "content": [block for each in run for block in each["content"]]}
        for role, run in groupby(spoken, lambda message: message["role"])
    ]


def is_server_result(block: Json) -> bool:
    return bool(block["type"].endswith("_tool_result"))


def check_system_turns(turns: list[Json]) -> None:
    require(turns[0]["role"] != "system", "A 'system' message cannot come first")
    end = {"role": "assistant"}
    for before, turn, after in zip(turns, turns[1:], [*turns[2:], end]):
        if turn["role"] == "system":
            require(
                before["role"] == "user" or is_server_result(before["content"][-1]),
                "Role 'system' must follow a 'user' message",
            )
            require(
                after["role"] == "assistant",
                "Role 'system' must precede an 'assistant' message or end the array",
            )


def check_client_calls(turns: list[Json], can_wait: bool) -> None:
    waiting: set[str] = set()
    running: set[str] = set()  # async calls, whose results may come in any later turn
    for turn in turns:
        blocks = turn["content"]
        results = [block for block in blocks if block["type"] == "tool_result"]
        require(blocks[: len(results)] == results, "Results must come first")
        for result in results:
            call = result["tool_use_id"]
            require(call in waiting | running, "A result does not follow its call")
            waiting.discard(call)
            running.discard(call)
            if result.get("status") == "running":
                require(can_wait, "A running call needs the tool 'wait'")
                running.add(call)
        require(not waiting, "A call has no result")
        waiting = {block["id"] for block in blocks if block["type"] == "tool_use"}
    require(not waiting, "A call has no result")


def open_server_calls(turns: list[Json]) -> set[str]:
    """The calls of Anthropic's own tools that have no result yet. Raises `Refused` if one is out of place."""
    unanswered: set[str] = set()
    for turn in turns:
        if turn["role"] == "user" and unanswered:
            require(
                all(block["type"] == "tool_result" for block in turn["content"]),
                "Only results may follow while a server tool's call is open",
            )
        if turn["role"] != "assistant":
            continue
        # A reply must answer each earlier call, unless that is a program and calls a tool again.
        overdue = set(unanswered)
        for block in turn["content"]:
            if block["type"] == "server_tool_use":
                unanswered.add(block["id"])
            elif is_server_result(block):
                require(
                    block["tool_use_id"] in unanswered,
                    "A server tool's result has no call",
                )
                unanswered.remove(block["tool_use_id"])
            elif program := (block.get("caller") or {}).get("tool_id"):
                require(program in unanswered, "A call's program is not running")
                overdue.discard(program)
        require(not overdue & unanswered, "A server tool's call has no result")
    return unanswered

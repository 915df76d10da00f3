"""A scripted reply as each provider would send it: whole, and as the events of a stream."""

import json
import random
import string
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]
OUTPUT_TOKENS = 20


@dataclass
class Reply:
    number: int
    request: Json
    input_tokens: int
    seal: str  # what binds its thinking to the request
    text: str = ""
    tool: str = ""
    arguments: Json | str = ""  # free text for a custom tool
    opening: list[Json] = field(
        default_factory=list
    )  # blocks that come before all else
    beside: list[Json] = field(
        default_factory=list
    )  # blocks or items just before the call
    caller: Json | None = None  # the program that makes the call
    container: str = ""

    def id(self, prefix: str) -> str:
        """An id as providers make them. It is the same in each run, so that runs can be compared."""
        source = random.Random(f"{prefix}{self.number}")
        if prefix in ("resp_", "rs_", "fc_", "msg_"):
            return prefix + source.randbytes(25).hex()
        return prefix + "".join(
            source.choices(string.ascii_letters + string.digits, k=24)
        )


def halves(text: str) -> list[str]:
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def chat(reply: Reply) -> Json:
    message: Json = {"role": "assistant", "content": reply.text or None}
    if reply.tool:
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        message["tool_calls"] = [
            {"id": reply.id("call_"), "type": "function", "function": function}
        ]
    choice = {
        "index": 0,
        "message": message,
        "finish_reason": "tool_calls" if reply.tool else "stop",
    }
    usage = {"prompt_tokens": reply.input_tokens, "completion_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = sum(usage.values())
    head = {
        "id": reply.id("chatcmpl-"),
        "object": "chat.completion",
        "created": 1,
        "model": reply.request["model"],
    }
    return {**head, "choices": [choice], "usage": usage}


def chat_events(whole: Json) -> Iterator[Json]:
    choice = whole["choices"][0]
    deltas: list[Json] = [{"role": "assistant"}]
    deltas += [
        {"content": piece}
        for piece in halves(choice["message"]["content"] or "")
        if piece
    ]
    for call in choice["message"].get("tool_calls", []):
        deltas.append(
            {
                "tool_calls": [
                    {
                        **call,
                        "index": 0,
                        "function": {**call["function"], "arguments": ""},
                    }
                ]
            }
        )
        pieces = halves(call["function"]["arguments"])
        deltas += [
            {"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}
            for piece in pieces
        ]
    head = {**whole, "object": "chat.completion.chunk", "usage": None}
    for delta in deltas:
        yield {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield {
        **head,
        "choices": [
            {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
        ],
    }
    yield {**head, "choices": [], "usage": whole["usage"]}


def responses(reply: Reply) -> Json:
    request = reply.request
    reasoning: Json = {"type": "reasoning", "id": reply.id("rs_"), "summary": []}
    is_asked_for = "reasoning.encrypted_content" in (request.get("include") or [])
    if is_asked_for or request.get("store") is False:
        reasoning["encrypted_content"] = reply.seal
    output = [reasoning]
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        message = {
            "type": "message",
            "id": reply.id("msg_"),
            "role": "assistant",
            "content": content,
        }
        output.append({**message, "status": "completed"})
    output += reply.beside
    call = {
        "id": reply.id("fc_"),
        "call_id": reply.id("call_"),
        "name": reply.tool,
        "status": "completed",
    }
    if reply.tool and isinstance(reply.arguments, str):
        output.append({"type": "custom_tool_call", **call, "input": reply.arguments})
    elif reply.tool:
        output.append(
            {"type": "function_call", **call, "arguments": json.dumps(reply.arguments)}
        )
    usage: Json = {"input_tokens": reply.input_tokens, "output_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = sum(usage.values())
    usage |= {
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    head = {
        "id": reply.id("resp_"),
        "object": "response",
        "created_at": 1,
        "model": reply.request["model"],
    }
    head["tools"] = request.get("tools", [])
    return {**head, "status": "completed", "output": output, "usage": usage}


def responses_events(whole: Json) -> Iterator[Json]:
    def unnumbered() -> Iterator[Json]:
        yield {
            "type": "response.created",
            "response": {**whole, "status": "in_progress", "output": [], "usage": None},
        }
        for index, item in enumerate(whole["output"]):
            empty = {
                key: type(item[key])()
                for key in ("content", "arguments", "input")
                if key in item
            }
            yield {
                "type": "response.output_item.added",
                "output_index": index,
                "item": item | empty,
            }
            at = {"output_index": index, "item_id": item["id"]}
            for part in item.get("content", []):
                at["content_index"] = 0
                yield {
                    "type": "response.content_part.added",
                    **at,
                    "part": {**part, "text": ""},
                }
                yield from (
                    {"type": "response.output_text.delta", **at, "delta": it}
                    for it in halves(part["text"])
                )
                yield {"type": "response.content_part.done", **at, "part": part}
            for piece in halves(item["arguments"]) if "arguments" in item else []:
                yield {
                    "type": "response.function_call_arguments.delta",
                    **at,
                    "delta": piece,
                }
            yield {
                "type": "response.output_item.done",
                "output_index": index,
                "item": item,
            }
        yield {"type": "response.completed", "response": whole}

    return (
        {**event, "sequence_number": number}
        for number, event in enumerate(unnumbered())
    )


def messages(reply: Reply) -> Json:
    content: list[Json] = [
        *reply.opening,
        {
            "type": "thinking",
            "thinking": f"Thought {reply.number}.",
            "signature": reply.seal,
        },
    ]
    if reply.text:
        content.append({"type": "text", "text": reply.text})
    content += reply.beside
    if reply.tool:
        content.append(
            {
                "type": "tool_use",
                "id": reply.id("toolu_01"),
                "name": reply.tool,
                "input": reply.arguments,
                "caller": reply.caller or {"type": "direct"},
            }
        )
    head = {
        "id": reply.id("msg_01"),
        "type": "message",
        "role": "assistant",
        "model": reply.request["model"],
    }
    container = {"id": reply.container, "expires_at": "2099-01-01T00:00:00Z"}
    end = {
        "stop_reason": "tool_use" if reply.tool else "end_turn",
        "stop_sequence": None,
        "container": container if reply.container else None,
    }
    usage = {"input_tokens": reply.input_tokens, "output_tokens": OUTPUT_TOKENS}
    return {**head, "content": content, **end, "usage": usage}


def messages_events(whole: Json) -> Iterator[Json]:
    yield {
        "type": "message_start",
        "message": {**whole, "content": [], "stop_reason": None, "container": None},
    }
    for index, block in enumerate(whole["content"]):
        empty = {
            key: type(block[key])()
            for key in ("thinking", "signature", "text", "input")
            if key in block
        }
        yield {
            "type": "content_block_start",
            "index": index,
            "content_block": block | empty,
        }
        for key in empty:
            if key == "input":
                deltas = [
                    {"type": "input_json_delta", "partial_json": it}
                    for it in halves(json.dumps(block[key]))
                ]
            else:
                deltas = [{"type": f"{key}_delta", key: block[key]}]
            yield from (
                {"type": "content_block_delta", "index": index, "delta": delta}
                for delta in deltas
            )
        yield {"type": "content_block_stop", "index": index}
    end = {key: whole[key] for key in ("stop_reason", "stop_sequence", "container")}
    yield {
        "type": "message_delta",
        "delta": end,
        "usage": {"output_tokens": OUTPUT_TOKENS},
    }
    yield {"type": "message_stop"}


def whole_of(protocol: str, reply: Reply) -> Json:
    return {"chat": chat, "responses": responses, "messages": messages}[protocol](reply)


def stream_of(protocol: str, whole: Json) -> str:
    if protocol == "chat":
        chunks = [*map(json.dumps, chat_events(whole)), "[DONE]"]
        return "".join(f"data: {chunk}\n\n" for chunk in chunks)
    events = responses_events if protocol == "responses" else messages_events
    return "".join(
        f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
        for event in events(whole)
    )

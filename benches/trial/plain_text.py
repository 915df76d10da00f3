"""Prompts as a player reads them, and replies as a player types them."""

import json
import re

from chat import Call, Json, Message

CALL_LINE = re.compile(r"^@call +(\S+) *$", re.MULTILINE)


def json_object(text: str) -> Json | None:
    try:
        value = json.loads(text)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def show_call(call: Call) -> str:
    values = list((json_object(call.arguments) or {}).values())
    is_one_text = len(values) == 1 and isinstance(values[0], str)
    return f"@call {call.name}\n{values[0] if is_one_text else call.arguments}"


def show(messages: list[Message]) -> str:
    lines = []
    for message in messages:
        role = "result" if message.role == "tool" else message.role
        lines += [f"<<{role}>>", message.text, *map(show_call, message.calls)]
    return "\n".join(line for line in lines if line)


def arguments_of(body: str, tool: Json) -> Json:
    """`body` is a JSON object, or else the text of the tool's only required parameter."""
    arguments = json_object(body)
    if arguments is not None:
        return arguments
    schema = tool["parameters"]
    required = schema.get("required", [])
    if len(required) != 1 or schema["properties"][required[0]].get("type") != "string":
        raise ValueError(f"the arguments of {tool['name']} must be a JSON object")
    return {required[0]: body}


def parse_reply(typed: str, request: Json, number: int) -> Json:
    """The assistant's message in reply to `request`, which is the run's `number`th."""
    if not typed.strip():
        raise ValueError("the reply is empty")
    tools = {tool["function"]["name"]: tool["function"] for tool in request["tools"]}
    text, *rest = CALL_LINE.split(typed)
    reply: Json = {"role": "assistant", "content": text.strip() or None}
    for index, (name, body) in enumerate(zip(rest[::2], rest[1::2])):
        if name not in tools:
            raise ValueError(f"there is no tool {name}; there are: {', '.join(tools)}")
        arguments = arguments_of(body.strip(), tools[name])
        function = {
            "name": name,
            "arguments": json.dumps(arguments, ensure_ascii=False),
        }
        call = {"id": f"call_trial{number:04}n{index:02}", "type": "function"}
        reply.setdefault("tool_calls", []).append({**call, "function": function})
    return reply

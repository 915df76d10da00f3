"""A plain agent loop on an official SDK: `sdk_agent.py chat|responses|messages stream|whole FEATURE`.

The feature is a part of the protocol that it uses. `launches.py` lists them.
"""

import json
import sys
from itertools import count
from pathlib import Path
from typing import Any

from server_tool import PROGRAM_TYPE
from speech import Json
from task import PAGES, SURVEY_END, SURVEY_RESULT, TASK

SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
ANTHROPIC_TOOLS = {
    "server-tool": {"type": "web_search_20250305", "name": "web_search"},
    "program": {"type": PROGRAM_TYPE, "name": "code_execution"},
    "async": {"type": "wait_20261101", "name": "wait"},
}


def run(name: str, arguments: dict[str, str]) -> str:
    assert name == "bash", name
    return Path(arguments["command"].removeprefix("cat ")).read_text()


def tools_for(feature: str) -> list[Json]:
    names = ["bash"]
    if feature == "async":
        names.append("survey")
    if feature == "128-tools":
        names += [f"spare_{number}" for number in range(127)]
    return [{"name": name, "description": f"Run {name}"} for name in names]


def chat(streams: bool, feature: str) -> None:
    import openai

    api: Any = openai.OpenAI(max_retries=0).chat.completions
    history: list[Any] = [{"role": "user", "content": TASK}]
    tools = [
        {"type": "function", "function": {**tool, "parameters": SCHEMA}}
        for tool in tools_for(feature)
    ]
    while True:
        request: Json = {"model": "gpt-5.5", "messages": history, "tools": tools}
        if feature == "forced" and len(history) < 2 * PAGES:
            request["tool_choice"] = {"type": "function", "function": {"name": "bash"}}
        if streams:
            with api.stream(**request) as stream:
                message = stream.get_final_completion().choices[0].message
        else:
            message = api.create(**request).choices[0].message
        print(message.content)
        if not message.tool_calls:
            return
        history.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            output = run(call.function.name, json.loads(call.function.arguments))
            history.append({"role": "tool", "tool_call_id": call.id, "content": output})


def responses(streams: bool, feature: str) -> None:
    import openai

    api: Any = openai.OpenAI(max_retries=0).responses
    tools = [
        {"type": "function", **tool, "parameters": SCHEMA}
        | ({"async": True} if tool["name"] == "survey" else {})
        for tool in tools_for(feature)
    ]
    request: Json = {
        "model": "gpt-6.1-terra",
        "input": [{"role": "user", "content": TASK}],
        "tools": tools,
        "store": feature == "previous-id",
    }
    survey = ""
    for step in count(1):
        if streams:
            with api.stream(**request) as stream:
                response = stream.get_final_response()
        else:
            response = api.create(**request)
        print(response.output_text)
        outputs = {}
        for call in response.output:
            if call.type == "function_call" and call.async_:
                survey = call.call_id
            elif call.type == "function_call":
                outputs[call.call_id] = run(call.name, json.loads(call.arguments))
        if not outputs:
            return
        if survey and step == SURVEY_END:
            outputs[survey] = SURVEY_RESULT
        if feature == "previous-id":
            request |= {"previous_response_id": response.id, "input": []}
        else:
            request["input"] += [
                item.model_dump(by_alias=True, exclude_none=True, warnings=False)
                for item in response.output
            ]
        request["input"] += [
            {"type": "function_call_output", "call_id": call_id, "output": output}
            for call_id, output in outputs.items()
        ]


def messages(streams: bool, feature: str) -> None:
    import anthropic

    api: Any = anthropic.Anthropic(max_retries=0).beta.messages
    tools = [{**tool, "input_schema": SCHEMA} for tool in tools_for(feature)]
    tools[0]["cache_control"] = {"type": "ephemeral"}
    if feature in ANTHROPIC_TOOLS:
        tools.append(ANTHROPIC_TOOLS[feature])
    request: Json = {
        "model": "claude-opus-5-5",
        "max_tokens": 1000,
        "messages": [{"role": "user", "content": TASK}],
        "tools": tools,
    }
    if feature == "thread":
        request["thread"] = {"type": "create"}
    survey = ""
    for step in count(1):
        if streams:
            with api.stream(**request) as stream:
                message = stream.get_final_message()
        else:
            message = api.create(**request)
        print(*(block.text for block in message.content if block.type == "text"))
        outputs = {}
        for call in message.content:
            if call.type == "tool_use" and call.name == "survey":
                survey = call.id
                outputs[survey] = {"status": "running", "content": "Started."}
            elif call.type == "tool_use":
                outputs[call.id] = {"content": run(call.name, call.input)}
        if not outputs:
            return
        if survey and step == SURVEY_END:
            outputs[survey] = {"status": "completed", "content": SURVEY_RESULT}
        if message.container:
            request["container"] = message.container.id
        if feature == "thread":
            request["thread"] = {"type": "continue", "previous_message_id": message.id}
            request["messages"] = []
        else:
            request["messages"] += [{"role": "assistant", "content": message.content}]
        results = [
            {"type": "tool_result", "tool_use_id": call_id, **output}
            for call_id, output in outputs.items()
        ]
        request["messages"] += [{"role": "user", "content": results}]


def main() -> None:
    protocol, mode, feature = sys.argv[1:]
    loops = {"chat": chat, "responses": responses, "messages": messages}
    loops[protocol](mode == "stream", feature)


if __name__ == "__main__":
    main()

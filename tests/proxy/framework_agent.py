"""An agent on a Python framework, with its default settings but for its limit on steps:
`framework_agent.py langgraph|pydantic-ai|openai-agents chat|responses|messages stream|whole plain|typed`.
"""

import asyncio
import sys
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from task import TASK

MODELS = {
    "chat": "gpt-5.5",
    "responses": "gpt-6.1-terra",
    "messages": "claude-opus-5-5",
}
MOST_STEPS = 100


class Answer(BaseModel):
    answer: str


def bash(command: str, description: str) -> str:
    """Run `cat FILE`."""
    return Path(command.removeprefix("cat ")).read_text()


async def langgraph(protocol: str, streams: bool, is_typed: bool) -> object:
    from langchain.agents import create_agent
    from langchain.chat_models import init_chat_model

    maker = "anthropic" if protocol == "messages" else "openai"
    options: Any = {"use_responses_api": True} if protocol == "responses" else {}
    model = init_chat_model(f"{maker}:{MODELS[protocol]}", **options)
    agent = create_agent(model, [bash], response_format=Answer if is_typed else None)
    start: Any = {"messages": [{"role": "user", "content": TASK}]}
    if streams:
        events = agent.stream(start, stream_mode=["messages", "values"])
        state: Any = [value for kind, value in events if kind == "values"][-1]
    else:
        state = agent.invoke(start)
    return state["structured_response"] if is_typed else state["messages"][-1].text


async def pydantic_ai(protocol: str, streams: bool, is_typed: bool) -> object:
    from pydantic_ai import Agent

    makers = {"chat": "openai-chat", "responses": "openai", "messages": "anthropic"}
    model = f"{makers[protocol]}:{MODELS[protocol]}"
    agent = Agent(model, tools=[bash], output_type=Answer if is_typed else str)
    if not streams:
        return (await agent.run(TASK)).output
    # `run_stream` would end at the first text, even with no proxy.
    async with agent.run_stream_events(TASK) as events:
        last: Any = [event async for event in events][-1]
        return last.result.output


async def openai_agents(protocol: str, streams: bool, is_typed: bool) -> object:
    import agents

    if protocol == "chat":
        agents.set_default_openai_api("chat_completions")
    agent = agents.Agent(
        "Reader",
        model=MODELS[protocol],
        tools=[agents.function_tool(bash)],
        output_type=Answer if is_typed else None,
    )
    if not streams:
        return (await agents.Runner.run(agent, TASK, max_turns=MOST_STEPS)).final_output
    run = agents.Runner.run_streamed(agent, TASK, max_turns=MOST_STEPS)
    async for _ in run.stream_events():
        pass
    return run.final_output


def main() -> None:
    framework, protocol, mode, form = sys.argv[1:]
    frameworks = {
        "langgraph": langgraph,
        "pydantic-ai": pydantic_ai,
        "openai-agents": openai_agents,
    }
    work = frameworks[framework](protocol, mode == "stream", form == "typed")
    output = asyncio.run(work)
    assert isinstance(output, Answer if form == "typed" else str), output
    print(output.answer if isinstance(output, Answer) else output)


if __name__ == "__main__":
    main()

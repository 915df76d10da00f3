"""A task that is too long for its budget, and a scripted model that does it with any agent's shell."""

import json
from itertools import pairwise
from pathlib import Path

from rules import callable_tools, is_reminded, prompt_of
from server_tool import ServerTool
from speech import Json, Reply

TASK = "Read the pages in order, and then tell me the password on page 2."
PAGES = 36
HISTORY_BUDGET = "9000"
ANSWER = "The password is swordfish02."
OUR_TOOLS = ("search_trace", "read_trace", "keep_notes")
LOOKING_BACK = "Let me look back."
# The tools by which frameworks take a typed answer, where they send no schema for the text.
ANSWER_TOOLS = {"final_result", "json", "Answer"}
# An async tool is called beside one page, and ends several folds later.
SURVEY_START, SURVEY_END = 3, 30
SURVEY_RESULT = "The survey counted 41 herons."
# What a user types in the middle of a turn, and a beta that a client asks for in a header.
ASIDE = "Skip no page, even a dull one."
BETA = "claude-code-20250219"


def write_pages(folder: Path) -> None:
    for page in range(1, PAGES + 1):
        lines = [
            f"Line {line} of page {page} has nothing of note in it."
            for line in range(80)
        ]
        lines[40] = f"The secret word here is swordfish{page:02}."
        (folder / f"page{page}.txt").write_text("\n".join(lines) + "\n")


class Model:
    """Reads each page, keeps notes when it is asked to, and then searches for what was folded."""

    def __init__(self) -> None:
        self.page = 0
        self.has_read_again = self.has_searched = False
        self.prompts: list[list[Json]] = []
        self.side_requests = 0
        self.server_tool = ServerTool()

    def __call__(self, body: Json, reply: Reply) -> None:
        prompt, tools = prompt_of(body), callable_tools(body)
        if not tools or any(
            item.get("type") == "compaction_trigger" for item in prompt
        ):
            self.side_requests += 1
            reply.text = "Reading pages"
            return
        self.prompts.append(prompt)
        if is_reminded(prompt):
            reply.tool = "keep_notes"
            reply.arguments = {"text": f"Notes: up to page {self.page} is read."}
        elif self.page < PAGES:
            self.page += 1
            # Models write beside some calls and not others.
            if self.page % 3:
                say(reply, f"Now page {self.page}.")
            read(reply, tools, self.page)
            if self.page == SURVEY_START and "survey" in tools:
                start_survey(reply)
        elif "Read" in tools and not self.has_read_again:
            self.has_read_again = True
            read(reply, tools, 2)
        elif "search_trace" in tools and not self.has_searched:
            self.has_searched = True
            say(reply, LOOKING_BACK)
            reply.tool, reply.arguments = "search_trace", {"query": "swordfish02"}
        else:
            self.answer(reply, tools, prompt)
        self.server_tool.join(reply, tools)

    def answer(self, reply: Reply, tools: set[str], prompt: list[Json]) -> None:
        source = json.dumps(prompt)
        if self.has_searched:
            source = source.partition(LOOKING_BACK)[2]
        answer = ANSWER if "here is swordfish02." in source else "I could not find it."
        if answer_tools := tools & ANSWER_TOOLS:
            reply.tool, reply.arguments = answer_tools.pop(), {"answer": answer}
        else:
            say(reply, answer)
        # This is how mini-swe-agent, which takes no reply without a call, is told that the work is done.
        if "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT" in json.dumps(prompt):
            run(reply, tools, "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")

    def has_its_notes(self) -> bool:
        return "Notes: up to" in json.dumps(self.prompts[-1:])

    def breaks(self) -> int:
        """How many requests did not extend the one before."""
        return sum(
            later[: len(earlier)] != earlier
            for earlier, later in pairwise(self.prompts)
        )


def say(reply: Reply, text: str) -> None:
    """Under a schema, all that a model writes fits the schema, even beside a call."""
    request = reply.request
    form = (
        request.get("response_format")
        or request.get("output_format")
        or (request.get("text") or request.get("output_config") or {}).get("format")
    )
    is_typed = form and form["type"] != "text"
    reply.text = json.dumps({"answer": text}) if is_typed else text


def read(reply: Reply, tools: set[str], page: int) -> None:
    if "Read" in tools:
        reply.tool, reply.arguments = "Read", {"file_path": f"page{page}.txt"}
    else:
        run(reply, tools, f"cat page{page}.txt")


def start_survey(reply: Reply) -> None:
    """Calls an async tool, beside the reply's other call."""
    if "messages" in reply.request:
        call: Json = {"type": "tool_use", "id": reply.id("toolu_02"), "input": {}}
    else:
        call = {"type": "function_call", "arguments": "{}", "async": True}
        call |= {"id": reply.id("fc_0"), "call_id": reply.id("call_0")}
    reply.beside.append({**call, "name": "survey"})


def run(reply: Reply, tools: set[str], command: str) -> None:
    if "exec_command" in tools:
        reply.tool, reply.arguments = "exec_command", {"cmd": command}
    elif "exec" in tools:
        reply.tool, reply.arguments = (
            "exec",
            f"text((await tools.exec_command({json.dumps({'cmd': command})})).output)",
        )
    else:
        reply.tool, reply.arguments = (
            "bash",
            {"command": command, "description": "Read a page"},
        )

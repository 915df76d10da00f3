"""The strict provider refuses what breaks each rule. `clients.py` shows that it takes what does not."""

import unittest

from rules import Refused, check
from speech import Json, Reply, whole_of
from stored import Stored


def message(role: str, *blocks: Json) -> Json:
    return {"role": role, "content": list(blocks)}


TEXT = {"type": "text", "text": "Hello."}
USER, ASSISTANT = message("user", TEXT), message("assistant", TEXT)
SYSTEM = message("system", TEXT)
CALL = {"type": "tool_use", "id": "a"}
RESULT = {"type": "tool_result", "tool_use_id": "a"}
SERVER_CALL = {"type": "server_tool_use", "id": "s"}
SERVER_RESULT = {"type": "web_search_tool_result", "tool_use_id": "s"}
BOTH_CALLS = [USER, message("assistant", SERVER_CALL, CALL)]
OUTPUT = {"type": "function_call_output", "call_id": "a"}


class Rules(unittest.TestCase):
    def setUp(self) -> None:
        self.stored = Stored()

    def send(self, protocol: str, history: list[Json], **fields: object) -> Json:
        key = "input" if protocol == "responses" else "messages"
        body = self.stored.expand(protocol, {"model": "m", key: history, **fields})
        check(protocol, body)
        return body

    def refuses(
        self, words: str, protocol: str, history: list[Json], **fields: object
    ) -> None:
        with self.assertRaisesRegex(Refused, words):
            self.send(protocol, history, **fields)

    def first_reply(self, protocol: str, **fields: object) -> Json:
        body = self.send(protocol, [USER], **fields)
        reply = whole_of(
            protocol, Reply(len(self.stored.items), body, 0, "seal", "Hello.")
        )
        self.stored.keep(protocol, body, reply)
        return reply

    def test_a_system_message_stands_between_user_and_assistant(self) -> None:
        self.send("messages", [USER, SYSTEM, SYSTEM, ASSISTANT, USER, SYSTEM])
        self.refuses("come first", "messages", [SYSTEM, USER])
        self.refuses("must precede", "messages", [USER, SYSTEM, USER])
        self.refuses("must follow", "messages", [USER, ASSISTANT, SYSTEM])
        self.refuses("at the beginning", "chat", [USER, SYSTEM], model="qwen3")

    def test_a_server_call_is_answered_in_the_next_reply(self) -> None:
        waiting = [*BOTH_CALLS, message("user", RESULT)]
        self.send("messages", [*waiting, message("assistant", SERVER_RESULT), USER])
        self.refuses("Only results", "messages", [*waiting, USER])
        self.refuses("call has no result", "messages", [*waiting, ASSISTANT])
        self.refuses(
            "has no call", "messages", [USER, message("assistant", SERVER_RESULT)]
        )

    def test_a_program_needs_its_call_and_its_container(self) -> None:
        called = message("assistant", {**CALL, "caller": {"tool_id": "s"}})
        self.refuses("not running", "messages", [USER, called, message("user", RESULT)])
        reply = {**BOTH_CALLS[1], "container": {"id": "c"}}
        self.stored.keep("messages", {}, reply)
        waiting = [*BOTH_CALLS, message("user", RESULT)]
        self.send("messages", waiting, container="c")
        self.refuses("container_id", "messages", waiting)

    def test_a_late_result_needs_its_async_call(self) -> None:
        running = message("user", {**RESULT, "status": "running"})
        start, end = (
            [USER, message("assistant", CALL), running],
            [ASSISTANT, message("user", RESULT)],
        )
        self.send("messages", start + end, tools=[{"name": "wait"}])
        self.refuses("'wait'", "messages", start + end)
        self.refuses("does not follow", "messages", [USER, *end])
        call = {"type": "function_call", "call_id": "a"}
        self.send("responses", [USER, {**call, "async": True}, USER, OUTPUT])
        self.refuses("no result", "responses", [USER, call, USER, OUTPUT])
        self.refuses("does not follow", "responses", [USER, OUTPUT])

    def test_a_reference_stands_for_a_stored_item(self) -> None:
        def references(**fields: object) -> list[Json]:
            output = self.first_reply("responses", **fields)["output"]
            return [{"type": "item_reference", "id": item["id"]} for item in output]

        reasoning, text = references()
        self.send("responses", [USER, reasoning, text, USER])
        self.refuses("following item", "responses", [USER, reasoning, USER])
        self.refuses("'reasoning' item", "responses", [USER, text, USER])
        self.refuses("Duplicate", "responses", [USER, reasoning, text, reasoning, text])
        self.refuses("not found", "responses", [USER, *references(store=False)])

    def test_a_previous_response_brings_its_history(self) -> None:
        reply = self.first_reply("responses")
        body = self.send("responses", [USER], previous_response_id=reply["id"])
        self.assertEqual(body["input"], [USER, *reply["output"], USER])
        self.refuses("not found", "responses", [USER], previous_response_id="resp_1")

    def test_a_thread_goes_on_from_each_message_once(self) -> None:
        reply = self.first_reply("messages", thread={"type": "create"})
        thread = {"type": "continue", "previous_message_id": reply["id"]}
        self.stored.keep(
            "messages", {"thread": thread, "messages": []}, {**reply, "id": "next"}
        )
        self.refuses("already been continued", "messages", [USER], thread=thread)

    def test_openai_takes_128_tools(self) -> None:
        tools = [{"name": f"tool_{number}"} for number in range(129)]
        self.send("chat", [USER], tools=tools[1:])
        self.refuses("too long", "chat", [USER], tools=tools)

    def test_a_reminder_needs_a_model_that_may_keep_notes(self) -> None:
        history = [USER, message("user", {**TEXT, "text": "Call keep_notes now."})]
        tools = [{"name": "bash"}, {"name": "keep_notes"}]
        self.send("messages", history, tools=tools, tool_choice={"type": "any"})
        for choice in ({"type": "none"}, {"type": "tool", "name": "bash"}):
            self.refuses(
                "may not call", "messages", history, tools=tools, tool_choice=choice
            )

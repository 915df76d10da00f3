"""The scripted model's use of a tool that Anthropic runs, if the request declares one."""

from speech import Json, Reply

PROGRAM_TYPE = "code_execution_20260120"
CALLS_IN_A_PROGRAM = 4
OUTPUT = {"type": "code_execution_result", "stdout": "Done.", "stderr": ""}
RESULTS: dict[str, Json | list[Json]] = {
    "web_search": [],
    "code_execution": {**OUTPUT, "return_code": 0, "content": []},
}


class ServerTool:
    """Calls the tool beside other calls, so that its result opens a later reply."""

    def __init__(self) -> None:
        self.open_call = ""
        self.container = ""
        self.calls_left = (
            0  # how many of the client's tools the open program will yet call
        )

    def join(self, reply: Reply, tools: set[str]) -> None:
        name = next((name for name in RESULTS if name in tools), None)
        if not name:
            return
        is_clients = reply.tool == "bash"
        if self.open_call and not (self.calls_left and is_clients):
            result = {"tool_use_id": self.open_call, "content": RESULTS[name]}
            reply.opening.append({"type": f"{name}_tool_result", **result})
            self.open_call = ""
        elif not self.open_call and reply.tool:
            self.open_call = reply.id("srvtoolu_01")
            call = {"id": self.open_call, "name": name, "input": {}}
            reply.beside.append({"type": "server_tool_use", **call})
            if name == "code_execution":
                self.container = reply.id("container_01")
                self.calls_left = CALLS_IN_A_PROGRAM if is_clients else 0
        reply.container = self.container
        if self.open_call and self.calls_left:
            self.calls_left -= 1
            reply.caller = {"type": PROGRAM_TYPE, "tool_id": self.open_call}

"""A scripted provider and the proxy in front of it, both on loopback."""

import gzip
import json
import re
import subprocess
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

from rules import Refused, check, prompt_of, require, seal_of
from speech import Json, Reply, stream_of, whole_of
from stored import Stored

Script = Callable[[Json, Reply], None]  # fills in the reply to a request
PROTOCOLS = {
    "/v1/chat/completions": "chat",
    "/v1/responses": "responses",
    "/v1/messages": "messages",
}


class Provider(ThreadingHTTPServer):
    def __init__(self, script: Script, is_strict: bool = True, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.script, self.is_strict = script, is_strict
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.bodies: list[bytes] = []
        self.last_response = b""
        self.heads: list[str] = []  # each request's first line and headers
        # A rule of this provider alone, which no proxy can know.
        self.accepts: Callable[[Json], bool] = lambda body: True
        self.stored = Stored()
        self.refused: list[str] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Provider

    def do_GET(self) -> None:
        self.answer_json(404, {"error": {"message": "Not found"}})

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers["content-length"]))
        route = self.path.partition("?")[0]
        protocol = PROTOCOLS.get(route.removesuffix("/count_tokens"), "")
        is_compressed = self.headers["content-encoding"] == "gzip"
        body, seal = json.loads(gzip.decompress(raw) if is_compressed else raw), ""
        if self.server.is_strict:
            try:
                require(protocol, f"There is no route {route}")
                body = self.server.stored.expand(protocol, body)
                check(protocol, body)
                require(self.server.accepts(body), "This form is not on file")
            except Refused as refusal:
                self.server.refused.append(str(refusal))
                error = {"type": "invalid_request_error", "message": str(refusal)}
                return self.answer_json(400, {"type": "error", "error": error})
            seal = seal_of(prompt_of(body))
        tokens = len(json.dumps(body)) // 4
        if route.endswith("/count_tokens"):
            return self.answer_json(200, {"input_tokens": tokens})
        reply = Reply(len(self.server.bodies), body, tokens, seal)
        self.server.bodies.append(raw)
        self.server.heads.append(f"{self.requestline}\n{self.headers}")
        self.server.script(body, reply)
        whole = whole_of(protocol, reply)
        if self.server.is_strict:
            self.server.stored.keep(protocol, body, whole)
        if body.get("stream"):
            self.answer(200, "text/event-stream", stream_of(protocol, whole))
        else:
            self.answer_json(200, whole)

    def answer_json(self, status: int, body: Json) -> None:
        self.answer(status, "application/json", json.dumps(body))

    def answer(self, status: int, kind: str, body: str) -> None:
        self.server.last_response = body.encode()
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Proxy:
    """`foldback serve` on a free port, with all that it logs in a file of `folder`."""

    def __init__(
        self, binary: Path, provider: Provider, folder: Path, *options: str
    ) -> None:
        self.log = folder / "proxy.log"
        store = [] if "--store" in options else ["--store", str(folder / "proxy.db")]
        port = [] if "--listen" in options else ["--port", "0"]
        command = [
            str(binary),
            "serve",
            *port,
            "--base-url",
            provider.url,
            *store,
            *options,
        ]
        with self.log.open("a") as log:
            variables = {"HOME": str(folder), "FOLDBACK_LOG": "debug"}
            self.process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=log, text=True, env=variables
            )
        assert self.process.stdout
        listening = re.search(r":(\d+)\.", self.process.stdout.readline())
        assert listening, self.log.read_text()
        self.port = int(listening[1])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait(timeout=300)

    def total(self, noun: str) -> int:
        """A figure of the summary that it printed as it ended."""
        figure = re.search(
            rf"^foldback: .*?(\d+) {noun}", self.log.read_text(), re.MULTILINE
        )
        assert figure, self.log.read_text()
        return int(figure[1])

"""The provider that every arm talks to, on loopback. It asks the model, and keeps each exchange."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from chat import Exchange, Json, message_of, prompt_of
from tokens import size

Model = Callable[[Json], Json]
"""Takes a request, and returns the message of its reply."""


class Upstream:
    def __init__(self, model: Model, log: Path) -> None:
        self.model = model
        self.log = log
        self.exchanges: list[Exchange] = []
        self.arrivals: list[float] = []

    def answer(self, request: Json) -> Json:
        self.arrivals.append(time.monotonic())
        with self.log.open("a") as log:
            print(json.dumps(request), file=log)
        reply = self.model(request)
        exchange = Exchange(prompt_of(request), message_of(reply))
        self.exchanges.append(exchange)
        reason = "tool_calls" if exchange.reply.calls else "stop"
        read, written = size(exchange.prompt), size([exchange.reply])
        return {
            "id": f"chatcmpl-{len(self.exchanges)}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": request["model"],
            "choices": [{"index": 0, "message": reply, "finish_reason": reason}],
            "usage": {
                "prompt_tokens": read,
                "completion_tokens": written,
                "total_tokens": read + written,
            },
        }


@contextmanager
def serving(upstream: Upstream) -> Iterator[str]:
    """Yields the base URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = self.rfile.read(int(self.headers["Content-Length"]))
            try:
                status, response = 200, upstream.answer(json.loads(request))
            except (OSError, RuntimeError, ValueError) as error:
                status, response = 502, {"error": {"message": str(error)}}
            body = json.dumps(response).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"

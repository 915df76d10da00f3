"""A scripted provider and a small agent, for trying the proxy with no key. Both speak Anthropic's protocol.

python3 tests/proxy/demo.py provider [PORT]    serves http://127.0.0.1:9000/v1 until Ctrl-C
python3 tests/proxy/demo.py agent              reads 36 pages through ANTHROPIC_BASE_URL
"""

import contextlib
import os
import sys
import tempfile
import threading
from pathlib import Path
from urllib.parse import urlsplit

from restarts import do_task
from servers import Provider
from speech import Json, Reply
from task import ANSWER, PAGES, Model


def provider(port: int = 0) -> Provider:
    """It serves one agent at a time, and begins again with each."""
    model = Model()

    def script(body: Json, reply: Reply) -> None:
        nonlocal model
        if len(body["messages"]) == 1:
            model = Model()
        model(body, reply)

    return Provider(script, port=port)


def main() -> None:
    match sys.argv[1:]:
        case ["provider", *port]:
            server = provider(int(port[0]) if port else 9000)
            print(f"A scripted provider is at {server.url}", flush=True)
            with contextlib.suppress(KeyboardInterrupt):
                threading.Event().wait()
        case ["agent"]:
            url = urlsplit(os.environ.get("ANTHROPIC_BASE_URL", ""))
            if not (url.scheme == "http" and url.hostname and url.port):
                sys.exit("Set ANTHROPIC_BASE_URL, as in http://127.0.0.1:8787")
            proxy_port = url.port
            with tempfile.TemporaryDirectory() as folder:
                do_task(Path(folder), lambda _: proxy_port, url.hostname)
            print(f"Read {PAGES} pages. {ANSWER}")
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()

"""Checks that the ledger's totals are the provider's own: across hidden rounds, across restarts, and
from two proxies that take turns on one PostgreSQL.

    python3 tests/proxy/ledger.py target/debug/foldback
"""

import contextlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from restarts import assert_holds_no_key, do_task, postgres
from servers import Provider, Proxy
from speech import OUTPUT_TOKENS, Json, Reply
from task import HISTORY_BUDGET, PAGES, Model


def check(binary: Path, folder: Path, store: str, instances: int) -> int:
    """Runs the task, and restarts a proxy before every tenth step. Returns the number of replies."""
    model, inputs = Model(), []

    def script(body: Json, reply: Reply) -> None:
        inputs.append(reply.input_tokens)
        model(body, reply)

    provider = Provider(script)
    with contextlib.ExitStack() as running:

        def start() -> Proxy:
            options = ["--history-budget", HISTORY_BUDGET, "--store", store]
            return running.enter_context(Proxy(binary, provider, folder, *options))

        def port_for(step: int) -> int:
            if step % 10 == 9:
                proxies[0].process.terminate()
                proxies[0].process.wait()
                proxies[0] = start()
            return proxies[step % instances].port

        proxies = [start() for _ in range(instances)]
        do_task(folder, port_for)

    command = [str(binary), "usage", "--json", "--by", "conversation", "--store", store]
    report = json.loads(subprocess.check_output(command, env={"HOME": str(folder)}))
    total = report["total"]
    assert len(inputs) > PAGES + 1, "there was no hidden round"
    assert (total["model_calls"], total["input_tokens"], total["output_tokens"]) == (
        len(inputs),
        sum(inputs),
        len(inputs) * OUTPUT_TOKENS,
    ), total
    assert len(report["groups"]) == 1, report["groups"]
    assert_holds_no_key(folder)
    return len(inputs)


def main() -> None:
    binary = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder, postgres() as (address, _):
        check(binary, Path(folder), f"{folder}/proxy.db", instances=1)
        replies = check(binary, Path(folder), address, instances=2)
    print(f"The ledger has the provider's own totals for {replies} replies")


if __name__ == "__main__":
    main()

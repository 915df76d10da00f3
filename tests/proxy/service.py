"""Has a client on another machine use the proxy through `--listen`, and Prometheus's client read its metrics.

    python3 tests/proxy/service.py target/debug/foldback

The two machines are two new network namespaces, joined by a veth pair and to nothing else.
"""

import contextlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import demo
from isolation import isolate
from prometheus_client.openmetrics.parser import text_string_to_metric_families
from restarts import KEY
from servers import Proxy
from task import ANSWER, HISTORY_BUDGET, PAGES

SERVER, CLIENT = "192.0.2.1", "192.0.2.2"
GET = """
import http.client, json, sys
address, path, host = sys.argv[1:]
connection = http.client.HTTPConnection(address)
connection.request("GET", path, headers={"host": host})
response = connection.getresponse()
print(json.dumps([response.status, response.read().decode()]))
"""


@contextlib.contextmanager
def other_machine() -> Iterator[list[str]]:
    """Gives the start of a command that runs there."""
    # The namespace lasts until the input of its first process is closed.
    command = ["unshare", "-n", "sh", "-c", "echo; exec cat"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        assert holder.stdout
        holder.stdout.readline()
        there = ["nsenter", "--target", str(holder.pid), "--net"]
        pair = f"link add name server type veth peer name client netns {holder.pid}"
        subprocess.run(["ip", *pair.split()], check=True)
        for start, name, address in [([], "server", SERVER), (there, "client", CLIENT)]:
            for step in [
                f"address add {address}/24 dev {name}",
                f"link set dev {name} up",
            ]:
                subprocess.run([*start, "ip", *step.split()], check=True)
        yield there


def main() -> None:
    isolate()
    binary, provider = Path(sys.argv[1]).resolve(), demo.provider()
    options = ["--history-budget", HISTORY_BUDGET, "--listen", "0.0.0.0:0"]
    with (
        tempfile.TemporaryDirectory() as folder,
        other_machine() as there,
        Proxy(
            binary, provider, Path(folder), *options, "--allow-host", SERVER
        ) as proxy,
    ):
        address = f"{SERVER}:{proxy.port}"
        agent = [
            "env",
            f"ANTHROPIC_BASE_URL=http://{address}",
            sys.executable,
            demo.__file__,
            "agent",
        ]
        assert ANSWER in subprocess.check_output([*there, *agent], text=True)

        def get(path: str, host: str) -> tuple[int, str]:
            command = [*there, sys.executable, "-c", GET, address, path, host]
            status, body = json.loads(subprocess.check_output(command))
            return status, body

        status, body = get("/v1/models", "elsewhere.test")
        assert status == 403 and "--allow-host" in body, body
        assert get("/healthz", "elsewhere.test") == (200, "ok\n")
        status, text = get("/metrics", address)

    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)  # type: ignore[no-untyped-call]
        for sample in family.samples
    }
    sent = sum(len(json.dumps(json.loads(body))) // 4 for body in provider.bodies)
    assert samples["foldback_tokens_total", "claude-opus-5-5", "input"] == sent, text
    assert samples["foldback_requests_total", "anthropic", "200"] == PAGES + 1, text
    assert samples["foldback_requests_total", "other", "403"] == 1, text
    assert samples[("foldback_folds_total",)] > 1 and not provider.refused, text
    assert KEY not in text and "swordfish" not in text
    print(f"Another machine was served, and the metrics have {len(samples)} samples")


if __name__ == "__main__":
    main()

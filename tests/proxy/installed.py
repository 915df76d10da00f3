"""Tests the commands and the module of an installed wheel. `.ci/wheel` runs this."""

import contextlib
import io
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import unittest
from http.client import HTTPConnection
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import foldback_cli
from restarts import do_task
from servers import Provider
from task import HISTORY_BUDGET, PAGES, Model

# A program that starts the proxy, prints its address, and then runs the statement in its last argument.
PROGRAM = """
import os, signal, sys, time, foldback_cli
with foldback_cli.serve(base_url=sys.argv[1], store=sys.argv[2]) as proxy:
    print(proxy.anthropic_base_url, flush=True)
    exec(sys.argv[3])
"""


def port_of(url: str) -> int:
    return urlsplit(url).port or 0


def is_listening(url: str) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port_of(url))) == 0


class Installed(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(
            self.enterContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        )
        self.model, self.log = Model(), io.StringIO()
        self.provider = Provider(self.model)
        self.addCleanup(self.provider.server_close)
        self.addCleanup(self.provider.shutdown)
        self.store = self.folder / "-a store.db"

    def tearDown(self) -> None:
        with self.assertRaises(ChildProcessError, msg="a process was left behind"):
            os.waitpid(-1, os.WNOHANG)

    def serve(self, **options: Any) -> Any:
        defaults = {"base_url": self.provider.url, "store": self.store, "log": self.log}
        return foldback_cli.serve(**defaults | options)

    def program(self, statement: str) -> subprocess.Popen[str]:
        arguments = [self.provider.url, str(self.store), statement]
        return subprocess.Popen(
            [sys.executable, "-c", PROGRAM, *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
        )

    def test_each_command_replays_the_sample(self) -> None:
        for command in "foldback", "foldback-cli":
            report = json.loads(subprocess.check_output([command, "replay", "--json"]))
            self.assertGreater(report["folds"], 0)

    def test_the_module_is_typed_and_has_each_option_of_serve(self) -> None:
        self.assertTrue((files("foldback_cli") / "py.typed").is_file())
        text = subprocess.check_output(["foldback", "serve", "--help"], text=True)
        flags = re.findall(r"^ {6}--([a-z-]+)", text, re.MULTILINE)
        names = [flag.replace("-", "_") for flag in flags]
        self.assertCountEqual(foldback_cli.Options.__annotations__, names)

    def test_it_folds_for_an_agent_and_fills_the_ledger(self) -> None:
        with self.serve(history_budget=int(HISTORY_BUDGET)) as proxy:
            do_task(self.folder, lambda step: port_of(proxy.anthropic_base_url))
        self.assertFalse(is_listening(proxy.anthropic_base_url))
        self.assertEqual(self.provider.refused, [])
        self.assertTrue(self.model.has_its_notes())
        self.assertIn(f"{self.model.breaks()} folds, 1 recall", self.log.getvalue())
        usage = subprocess.check_output(
            ["foldback", "usage", "--json", "--store", self.store]
        )
        self.assertEqual(
            json.loads(usage)["total"]["model_calls"], len(self.provider.bodies)
        )

    def test_two_proxies_have_their_own_ports_and_each_sdk_its_form_of_url(
        self,
    ) -> None:
        with self.serve(no_notes=True) as first, self.serve(budget=None) as second:
            self.assertNotEqual(first, second)
            origin = f"http://127.0.0.1:{port_of(first.openai_base_url)}"
            variables = {
                "OPENAI_BASE_URL": f"{origin}/v1",
                "ANTHROPIC_BASE_URL": origin,
            }
            self.assertEqual(first.environment, variables)

    def test_it_listens_where_it_is_told_to_for_each_host_of_a_list(self) -> None:
        hosts = ["one.test", "two.test"]
        with self.serve(listen="127.0.0.1:0", allow_host=hosts) as proxy:
            statuses = []
            for host in [*hosts, "three.test"]:
                connection = HTTPConnection("127.0.0.1", port_of(proxy.openai_base_url))
                with contextlib.closing(connection):
                    connection.request("GET", "/v1/models", headers={"Host": host})
                    statuses.append(connection.getresponse().status)
        # The provider has no such route.
        self.assertEqual(statuses, [404, 404, 403])

    def test_an_error_names_why_it_could_not_start(self) -> None:
        taken = self.enterContext(socket.create_server(("127.0.0.1", 0))).getsockname()[
            1
        ]
        cases: list[tuple[dict[str, Any], str]] = [
            ({"port": taken}, f"cannot listen.*{taken}"),
            ({"store": self.folder}, "cannot open the store"),
            ({"history_budget": -1}, "invalid value '-1' for '--history-budget"),
        ]
        for options, cause in cases:
            with (
                self.assertRaisesRegex(foldback_cli.StartError, cause),
                self.serve(**options),
            ):
                pass
        with (
            self.assertRaisesRegex(TypeError, "no option 'notes'"),
            self.serve(notes=False),
        ):
            pass

    def test_an_exception_in_the_block_stops_it(self) -> None:
        with self.assertRaises(KeyError), self.serve() as proxy:
            raise KeyError
        self.assertFalse(is_listening(proxy.openai_base_url))

    def test_it_ends_when_its_program_is_killed(self) -> None:
        with self.program("time.sleep(600)") as program:
            assert program.stdout
            address = ("127.0.0.1", port_of(program.stdout.readline()))
            with socket.create_connection(address, timeout=60) as connection:
                program.kill()
                # The proxy keeps an idle connection open for as long as it runs.
                with contextlib.suppress(ConnectionResetError):
                    self.assertEqual(connection.recv(1), b"")

    def test_it_outlasts_a_ctrl_c_that_its_program_handles(self) -> None:
        handle = (
            "signal.signal(signal.SIGINT, lambda *_: None); os.killpg(0, signal.SIGINT)"
        )
        with self.program(f"{handle}; print(flush=True); time.sleep(600)") as program:
            assert program.stdout
            url, _ = program.stdout.readline(), program.stdout.readline()
            try:
                do_task(self.folder, lambda step: port_of(url))
            finally:
                program.kill()
        self.assertEqual(self.model.page, PAGES)


if __name__ == "__main__":
    unittest.main()

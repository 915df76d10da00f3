"""Runs a script where nothing but loopback exists."""

import os
import socket
import sys


def isolate() -> None:
    """Starts this script again in a new network namespace with an empty environment, unless it is in one."""
    if "ISOLATED" in os.environ:
        names = [name for _, name in socket.if_nameindex()]
        assert names == ["lo"], "the new network namespace has more than loopback"
        return
    as_root = ["--map-root-user"] if os.geteuid() else []
    empty = ["env", "-i", f"PATH={os.environ['PATH']}", "ISOLATED=1"]
    start = ["bash", "-c", 'ip link set lo up && exec "$@"', "-", sys.executable]
    os.execvp("unshare", ["unshare", "-n", *as_root, *empty, *start, *sys.argv])

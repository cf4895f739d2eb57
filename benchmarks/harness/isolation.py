"""Keeps engines off the network, where an update check would cost them time or report on us."""

import os
import shutil
import subprocess
import sys

_INSIDE = "BENCHMARK_ISOLATED"
_UNSHARE = ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def isolate() -> str:
    """Start this program again with only loopback, where that is possible, and say how it is.

    The whole harness moves, so that entering the namespace is no part of any timing.
    """
    if os.environ.get(_INSIDE):
        return "inside `unshare -n` with loopback only"
    if os.geteuid() != 0:
        return "NOT cut off from the network, since `unshare -n` needs root"
    if not (shutil.which("unshare") and shutil.which("ip")):
        return "NOT cut off from the network, since `unshare` or `ip` is not installed"
    trial = subprocess.run([*_UNSHARE, "true"], capture_output=True, text=True)
    if trial.returncode == 0:
        command = [*_UNSHARE, sys.executable, *sys.orig_argv[1:]]
        os.execvpe(command[0], command, os.environ | {_INSIDE: "1"})
    return f"NOT cut off from the network ({trial.stderr.strip()})"

import subprocess
import sys

import pytest

from support.fleet import FINAL, hold
from support.waiting import wait_for

SUBMITTER = """
import sys
from pipeyard.cli.main import pipeyard
print("ready", flush=True)
sys.stdin.read()
for _ in range(25):
    pipeyard(["submit", "p.yaml"], standalone_mode=False)
"""
ALONE = """
    trap 'rmdir $SHARED/busy' EXIT; trap 'exit 1' TERM
    mkdir $SHARED/busy || touch $SHARED/overlap
    echo $PIPEYARD_RUN_ID >> $SHARED/ran
    until [ -e $SHARED/go ]; do sleep 0.05; done
"""


@pytest.mark.parametrize("policy", ["skip-new", "queue", "keep-latest", "cancel-old"])
def test_200_submissions_at_once_leave_what_the_policy_promises(fleet, user, policy):
    for name in ("one", "two"):
        fleet.worker(name, "default", "--slots", 3)
    user.write(
        "p.yaml", {"concurrency": {"key": "k", "policy": policy}, "jobs": {"a": {"run": ALONE}}}
    )
    program = [sys.executable, "-P", "-c", SUBMITTER]
    submitters = [user.start(program=program, stdin=subprocess.PIPE) for _ in range(8)]
    wait_for(lambda: all("ready" in process.output.read_text() for process in submitters))
    for process in submitters:
        process.stdin.close()
    assert [process.wait() for process in submitters] == [0] * 8
    fleet.touch("go")
    wait_for(lambda: not fleet.redis.client().exists("pipeyard:runs"), 120)

    runs = {run["id"]: run for run in user.json("runs", "-n", 0)}
    ran = (fleet.shared / "ran").read_text().split()
    succeeded = {name for name, run in runs.items() if run["status"] == "succeeded"}
    assert not (fleet.shared / "overlap").exists()
    assert (len(runs), len(ran)) == (200, len(set(ran)))
    assert (
        len(succeeded) == {"skip-new": 1, "queue": 200, "keep-latest": 2, "cancel-old": 1}[policy]
    )
    assert succeeded == set(ran[-1:] if policy == "cancel-old" else ran)
    for name in runs.keys() - succeeded:
        assert runs[name]["status"] == "cancelled"
        while runs[name]["displaced_by"]:
            name = runs[name]["displaced_by"]
        assert name == ran[-1]
    assert user.json("locks") == []


def test_the_guard_works_between_two_local_runs(user_of_each_store):
    user = user_of_each_store
    user.env["SHARED"] = str(user.project)

    def start(policy, name):
        pipeline = {
            "concurrency": {"key": "k", "policy": policy},
            "jobs": {"a": {"run": hold(name)}},
        }
        return user.start("run", user.write(f"{name}.yaml", pipeline))

    first = start("queue", "first")
    wait_for(lambda: user.has("first"))
    holder = user.show().id
    assert start("skip-new", "skipped").wait() == 130
    assert user.show()["displaced_by"] == holder

    second = start("cancel-old", "second")
    assert first.wait() == 130
    wait_for(lambda: user.has("second"))

    third = start("queue", "third")
    wait_for(lambda: "waiting for lock guard:k, held by run" in third.output.read_text())
    assert len(user.json("locks")[0]["waiters"]) == 1
    second.kill()
    user.write("third.end", "")
    assert third.wait() == 0
    assert {run["status"] for run in user.json("runs")} <= FINAL

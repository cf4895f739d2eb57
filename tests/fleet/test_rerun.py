import json
import os
import shutil
import time

import pytest

from pipeyard.pipeline import ids
from support.fleet import hold
from support.user import Run
from support.waiting import wait_for

JOBS = {
    "setup": {"run": "echo built > out.bin; echo v=7 >> $PIPEYARD_OUTPUT", "artifacts": "out.bin"},
    "aside": {"run": "true"},
    "test": {"needs": "setup", "run": "test -e $SHARED/mended; cat out.bin; echo $setup_v"},
    "deploy": {"needs": "test", "run": "true"},
    "teardown": {"needs": "deploy", "when": "always", "run": "true"},
}


def ran(run):
    return [name for name, job in run.jobs.items() if job["attempts"]]


class Place:
    """The same steps for a local run and for a fleet's."""

    def __init__(self, user, fleet):
        self.user, self.fleet = user, fleet
        user.env |= {"PIPEYARD_CONTAINERS": "false", "SHARED": str(user.folder)}
        if fleet:
            fleet.worker("one")

    def run(self, pipeline, name="pipeyard.yaml"):
        return (self.fleet or self.user).run(pipeline, name=name, status=1)

    def rerun(self, run, *flags, status=0):
        done = self.user.pipeyard("rerun", run.id, "--wait", "--json", *flags, status=status)
        self.notes = done.stderr
        return Run(self.user, json.loads(done.stdout))

    def mend(self):
        (self.user.folder / "mended").touch()

    def delete_workspaces(self):
        shutil.rmtree((self.fleet.home_of("one") if self.fleet else self.user.home) / "workspaces")


@pytest.fixture(params=["here", "fleet"])
def place(request, user):
    return Place(user, request.getfixturevalue("fleet") if request.param == "fleet" else None)


def test_rerun_failed_keeps_what_succeeded_with_its_outputs_and_artifacts(place, user):
    first = place.run({"jobs": JOBS})
    (user.project / "pipeyard.yaml").unlink()
    second = place.rerun(first, "--failed", status=1)
    place.mend()
    third = place.rerun(second, "--failed")
    assert ran(third) == ["test", "deploy", "teardown"]
    assert third.log("test") == "built\n7\n"
    assert third.jobs["setup"]["reason"] == f"kept from run {first.id[:8]}"
    assert "'teardown' has run since 'setup'" in place.notes
    assert "--from setup" in place.notes
    assert user.json("artifacts", third.id) == [{"job": "setup", "path": "out.bin"}]
    assert ran(place.rerun(first, "--from", "setup")) == ["setup", "test", "deploy", "teardown"]
    assert ran(place.rerun(third)) == list(JOBS)
    assert "nothing failed" in user.pipeyard("rerun", third.id, "--failed", status=2).stderr


def test_a_build_goes_on_in_its_workspace_or_refills_it_from_the_source_as_it_was(place, user):
    user.write("source.txt", "then\n")
    steps = [
        {"id": "fill", "name": "ubuntu", "script": "cp source.txt made; echo $PWD/made > ~/path"},
        {"id": "use", "name": "ubuntu", "script": "test -e $SHARED/mended && cat $(cat ~/path)"},
    ]
    first, second = (place.run({"steps": steps}, "cloudbuild.yaml") for _ in range(2))
    user.write("source.txt", "now\n")
    place.mend()
    again = place.rerun(first, "--failed")
    assert (ran(again), again.log("use")) == (["use"], "then\n")
    assert ran(place.rerun(first, "--failed")) == ["fill", "use"]

    place.delete_workspaces()
    again = place.rerun(second, "--failed")
    assert (ran(again), again.log("use")) == (["fill", "use"], "then\n")
    assert "the workspace 'build' is gone" in place.notes


def test_a_matrix_that_expanded_keeps_its_legs_unless_its_source_runs_again(place, user):
    jobs = {
        "split": {"run": 'echo "n=$(cat $SHARED/parts)" >> $PIPEYARD_OUTPUT'},
        "work": {
            "needs": "split",
            "matrix": {"n": {"from": "split.n"}},
            "run": "test $n != 2 -o -e $SHARED/mended",
        },
    }
    (user.folder / "parts").write_text("1 2")
    first = place.run({"jobs": jobs})
    place.mend()
    (user.folder / "parts").write_text("3")
    second = place.rerun(first, "--failed")
    assert ran(second) == ["work[2]"]
    assert list(place.rerun(second, "--from", "split").jobs) == ["split", "work[3]"]


def test_rerun_works_after_a_kill_and_takes_the_guard_again(user):
    user.env["SHARED"] = str(user.project)
    jobs = {
        "a": {"run": "echo v=1 >> $PIPEYARD_OUTPUT"},
        "b": {"needs": "a", "run": f"{hold('b')}; echo $a_v"},
    }
    user.write("p.yaml", {"concurrency": {"policy": "skip-new"}, "jobs": jobs})
    process = user.start("run", "p.yaml")
    wait_for(lambda: user.has("b"))
    killed = user.show().id
    assert "has not ended" in user.pipeyard("rerun", killed, status=2).stderr
    process.kill()
    wait_for(lambda: user.show()["status"] == "lost")
    (user.project / "b").unlink()
    process = user.start("rerun", killed, "--failed")
    wait_for(lambda: user.has("b"))
    again = user.show().id
    assert user.json("rerun", killed, "--failed", status=130)["displaced_by"] == again
    user.write("b.end", "")
    assert process.wait() == 0
    assert (ran(user.show(again)), user.show(again).log("b")) == (["b"], "1\n")


class TestPruning:
    @pytest.fixture(autouse=True)
    def runs(self, user):
        user.env |= {"PIPEYARD_CONTAINERS": "false", "SHARED": str(user.project)}
        user.write("cloudbuild.yaml", {"steps": [{"name": "ubuntu", "script": hold("a")}]})
        self.unfinished = user.start("run", "cloudbuild.yaml")
        wait_for(lambda: user.has("a"))
        self.running = user.show().id
        script = "head -c 1000000 /dev/zero | tee big; mkdir -p ro/in; chmod a-w ro"
        self.done = [
            user.build({"steps": [{"name": "ubuntu", "script": script}]}).id for _ in range(3)
        ]
        yield
        user.write("a.end", "")
        assert self.unfinished.wait() == 0

    def left(self, user):
        return {run["id"] for run in user.json("runs")}, set(os.listdir(user.home / "workspaces"))

    def test_by_size_takes_the_oldest_finished_runs(self, user):
        assert user.json("prune") == {"records": [], "workspaces": []}
        user.pipeyard(
            "prune", env={"PIPEYARD_RECORD_GB": "0.0025", "PIPEYARD_WORKSPACE_GB": "1e-9"}
        )
        assert self.left(user) == ({self.running, *self.done[1:]}, {self.running, self.done[2]})

    def test_by_age_happens_by_itself_during_a_run(self, user):
        days = str((time.time() - ids.created_at(self.done[2])) / 86400)
        (user.home / "pruned").unlink()
        wait = f"until [ -e {user.home}/pruned ]; do sleep 0.05; done"
        last = user.run(
            {"jobs": {"a": {"run": wait}}},
            env={"PIPEYARD_RECORD_DAYS": days, "PIPEYARD_WORKSPACE_DAYS": days},
        )
        assert self.left(user) == ({self.running, last.id}, {self.running})

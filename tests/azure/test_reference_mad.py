"""The MAD pipeline of openucx/ucx, unchanged, and our example of the same shape."""

import itertools
import re
import shutil
import subprocess
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.fleet import FINAL, Fleet
from support.hosts import pair_of_hosts
from support.user import CHECKOUT, Run, shared_file
from support.waiting import wait_for

pytestmark = pytest.mark.lab
FILE = "azure-pipelines.yml"
LAST = "ServerStopAndPrintLogs"
JOBS = ["SetupServer", "SetupClient", "TestLid", "ServerRestartAndPrintLogs", "TestGuid", LAST]
Entry = namedtuple("Entry", "build job namespace event")


@pytest.fixture
def servers(user, docker):
    """Lists the containers that have this user's files mounted, and removes any that are left."""

    def find():
        return [
            container
            for container in docker.api.containers(all=True)
            if any(mount["Source"].startswith(f"{user.folder}/") for mount in container["Mounts"])
        ]

    yield find
    for container in find():
        docker.api.remove_container(container, force=True)


@pytest.fixture
def hosts(docker):
    with pair_of_hosts(docker) as pair:
        yield pair


@pytest.fixture
def reference(user):
    pipeline = shared_file(f"reference/{FILE}")
    shutil.copytree(CHECKOUT / "tests/reference_mad", user.project, dirs_exist_ok=True)
    user.write(FILE, pipeline.read_bytes())
    user.commit_all()


class Rig:
    """Where the pipeline runs, and what its steps say that they did there."""

    def __init__(self, user, server, client):
        self.user, self.server, self.client = user, server, client
        self.shared = user.folder / "shared"
        self.shared.mkdir(exist_ok=True)
        user.env["SHARED"] = str(self.shared)

    def pause(self):
        (self.shared / "pause").touch()

    def resume(self):
        (self.shared / "pause").unlink()

    def start_as_far_as_test_lid(self):
        self.pause()
        process = self.start()
        wait_for(lambda: (self.shared / "testing").exists() or process.poll() is not None)
        assert process.poll() is None, process.output.read_text()
        return process

    def journal(self):
        return [Entry(*line.split()) for line in (self.shared / "journal").read_text().splitlines()]


class Laptop(Rig):
    def start(self):
        # In a namespace too, so that the server's fixed port is this test's own.
        return self.user.start("run", FILE, program=self.server.pipeyard, env=self.server.env)


class TwoWorkers(Rig):
    def start(self):
        return self.user.start("submit", FILE, "--wait")


@pytest.fixture
def laptop(reference, hosts, servers, user):
    return Laptop(user, hosts.server, hosts.server)


@pytest.fixture
def two_workers(reference, hosts, servers, user, needs_redis):
    # Not the `fleet` fixture, because the workers must stop before their network goes.
    with Fleet(user) as fleet:
        with fleet.redis.client() as client:
            client.config_set("bind", f"127.0.0.1 {hosts.gateway}")
        redis = {"PIPEYARD_REDIS_URL": fleet.redis.url.replace("127.0.0.1", str(hosts.gateway))}
        # No --exclusive: these two queues are so by default.
        for queue, host in (("mad_server", hosts.server), ("mad_client", hosts.client)):
            fleet.worker(queue, queue, program=host.pipeyard, env=host.env | redis)
        yield TwoWorkers(user, hosts.server, hosts.client)


@pytest.fixture(params=["laptop", "two_workers"])
def rig(request):
    return request.getfixturevalue(request.param)


def test_the_client_reaches_a_server_that_outlives_its_job(rig, user, servers):
    process = rig.start_as_far_as_test_lid()
    run = user.show()
    build = rig.journal()[0].build
    [server] = servers()
    assert (run.statuses["SetupServer"], server["State"]) == ("succeeded", "running")
    assert server["Names"][0].startswith(f"/server-{build}-")

    outputs = run.jobs["SetupServer"]["outputs"]
    lid, guid, hca = (outputs[f"Set_Vars.{name}"] for name in ("LID", "GUID", "HCA"))

    def connects(address, page):
        client = [*rig.client.enter, "bash", user.project / "src/client.sh"]
        env = user.env | {"BUILD_BUILDID": build}
        return subprocess.run([*client, f"{address}:8080", page], env=env).returncode == 0

    # Without these, the run's success would not show that the values had crossed.
    assert not connects(hca, "lid:")
    assert not connects(hca, f"guid:{guid}")
    assert not connects("", f"lid:{lid}")
    assert connects(hca, f"lid:{lid}")

    rig.resume()
    assert process.wait() == 0, process.output.read_text()
    run = user.show()
    assert run.statuses == dict.fromkeys(JOBS, "succeeded")
    for job, page in (("TestLid", f"lid:{lid}"), ("TestGuid", f"guid:{guid}")):
        assert f"+ install/bin/ucx_perftest {rig.server.address}:8080 {page}" in run.printed(job)
        assert f"hello from build {build}" in run.printed(job)
    assert re.findall(r"^(.*):\d+: url:/(.*)", run.log(LAST), re.M) == [
        (rig.client.address, f"guid:{guid}")
    ]
    assert {(entry.build, entry.job, entry.namespace) for entry in rig.journal()} == {
        (build, job, (rig.server if "Server" in job else rig.client).namespace) for job in JOBS
    }
    assert servers() == []


@pytest.mark.parametrize(("ending", "status"), [("failed", 1), ("cancelled", 130)])
def test_the_last_job_removes_the_server_however_test_lid_ends(rig, user, servers, ending, status):
    process = rig.start_as_far_as_test_lid()
    assert len(servers()) == 1
    if ending == "failed":
        rig.client.ip("address flush dev ib0")
        rig.resume()
    else:
        user.pipeyard("cancel", user.show().id)

    assert process.wait() == status, process.output.read_text()
    run = user.show()
    assert [run["status"], run.statuses["TestLid"]] == [ending] * 2
    assert ("Network is unreachable" in run.log("TestLid")) == (ending == "failed")
    assert {entry.job for entry in rig.journal()} == {*JOBS[:3], LAST}
    assert (run.statuses[LAST], servers()) == ("succeeded", [])


def test_two_runs_submitted_together_never_interleave(two_workers, user, servers):
    def submit(_):
        return user.pipeyard("submit", FILE).stdout.strip()

    def the_other_run_waits_or_has_begun():
        waits = any("waiting for worker mad_" in user.pipeyard("show", run).stdout for run in runs)
        return waits or len({entry.build for entry in two_workers.journal()}) > 1

    # The pause gives the other run every chance: the server's worker is idle all through it.
    two_workers.pause()
    with ThreadPoolExecutor() as threads:
        runs = list(threads.map(submit, range(2)))
    wait_for((two_workers.shared / "testing").exists)
    wait_for(the_other_run_waits_or_has_begun)
    two_workers.resume()

    for run in runs:
        wait_for(lambda run=run: user.show(run)["status"] in FINAL)
    turns = itertools.groupby(two_workers.journal(), lambda entry: entry.build)
    assert [{entry.job for entry in turn} for _, turn in turns] == [set(JOBS)] * 2
    assert [user.show(run)["status"] for run in runs] == ["succeeded"] * 2
    assert servers() == []


@pytest.fixture
def example(user):
    shutil.copytree(CHECKOUT / "examples/server-and-client", user.project, dirs_exist_ok=True)


def test_the_example_runs_on_one_machine(example, user, servers):
    run = Run(user, user.json("run", FILE))
    assert run.printed("Test") == ["hello from build 1"]
    assert "response:200" in run.log("StopServer")
    assert servers() == []


@pytest.mark.parametrize("broken", ["Test", "StartServer"])
def test_the_example_cleans_up_after_a_failure(example, user, servers, broken):
    if broken == "Test":
        user.write("scripts/client.sh", "#!/bin/sh\nexit 1\n")
    else:
        user.env["SERVER_ADDRESS"] = "not-an-address"
    run = Run(user, user.json("run", FILE, status=1))
    assert (run.statuses[broken], run.statuses["StopServer"]) == ("failed", "succeeded")
    assert servers() == []

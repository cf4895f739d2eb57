import base64
import json
import os
import re
import shutil

import pytest
import redis

from pipeyard.settings import Settings
from pipeyard.store.embedded import EmbeddedStore
from support import lab
from support.user import CHECKOUT, Run

pytestmark = pytest.mark.lab
IMAGES = ("integration_tests", "health_runner", "gpu_healthcheck", "nccl_healthcheck")


@pytest.fixture(autouse=True)
def cluster(user):
    user.log_in_to_registries()
    user.write("pipeyard.toml", '[clusters]\na3plus-chs = "lab"\nlab-cluster = "lab"\n')
    with lab.the_node():
        yield


def run_build(user, **options):
    return Run(user, user.json("run", "cloudbuild.yaml", "-p", "PROJECT_ID=lab-project", **options))


def messages_pushed(monitor):
    """Job -> the canvas that its first message carried."""
    found = {}
    while (command := monitor.next_command()["command"]) != "ECHO end":
        if command.startswith("LPUSH"):
            body = re.search(r'"body": "(.*?)"', command)[1]
            (_, job), _, canvas = json.loads(base64.b64decode(body))
            found.setdefault(job, canvas | {"size": len(command)})
    return found


def test_the_reference_pipeline_runs_unchanged_as_a_chord(user, docker):
    lab.check_out_reference(user)
    store = EmbeddedStore(Settings(home=str(user.home)))
    store.join(start=True)
    store.wait_until_ready()
    with redis.Redis.from_url(store.url, protocol=2) as client, client.monitor() as monitor:
        run = run_build(user)
        client.echo("end")
        messages = messages_pushed(monitor)
    store.leave()

    assert list(run.statuses.values()) == ["succeeded"] * 18
    builds = [run.jobs[f"{image}_build"] for image in IMAGES]
    assert max(job["started"] for job in builds) < min(job["ended"] for job in builds)

    last_nine = list(run.jobs)[9:]
    for tail in ("step-0", *(f"{image}_push" for image in IMAGES)):
        assert [link["args"][1] for link in messages[tail]["chord"]["kwargs"]["tasks"]] == last_nine
    for image in IMAGES:
        assert [link["args"][1] for link in messages[f"{image}_build"]["chain"]] == [
            f"{image}_push"
        ]
    assert len(messages[last_nine[0]]["chain"]) == 8
    assert max(message["size"] for message in messages.values()) < 10_000
    (chord,) = user.json("plan", "cloudbuild.yaml")["canvas"]
    assert (len(chord["header"]), chord["body"]["jobs"]) == (5, last_nine)

    login = {
        "username": os.environ["LAB_REGISTRY_USER"],
        "password": os.environ["LAB_REGISTRY_PASSWORD"],
    }
    pushed = run.jobs["images"]["outputs"]
    assert {name.rpartition(":")[2] for name in pushed} == {
        user.git("rev-parse", "--short=7", "HEAD")
    }
    for name, digest in pushed.items():
        assert docker.api.inspect_distribution(name, login)["Descriptor"]["digest"] == digest
    assert "aiinfra/gpu-healthcheck-result=pass" in lab.kubectl("get", "nodes", "--show-labels")
    assert lab.leftovers(docker, run.id) == []
    assert user.git("status", "--porcelain") == ""


def test_a_node_labelled_fail_fails_the_run(user):
    lab.check_out_reference(user)
    lab.kubectl("label", "node", "lab", "lab/faulty=true")
    run = run_build(user, status=1)
    assert run["reason"] == "nccl_healthcheck_check failed"
    assert "aiinfra/nccl-healthcheck-result=fail" in lab.kubectl("get", "nodes", "--show-labels")
    assert list(run.statuses.values())[13:] == ["skipped"] * 5


def test_a_push_without_a_login_fails_the_run(user):
    lab.check_out_reference(user)
    run = run_build(user, status=1, env={"DOCKER_CONFIG": os.environ["DOCKER_CONFIG"]})
    assert "auth" in run.log(run["reason"].removesuffix(" failed"))


def test_our_own_example_of_that_shape_runs(user):
    shutil.copytree(CHECKOUT / "examples/cluster-checks", user.project, dirs_exist_ok=True)
    assert set(run_build(user).statuses.values()) == {"succeeded"}

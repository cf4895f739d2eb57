import hashlib
import os
import signal

import pytest

from support import lab
from support.waiting import wait_for

pytestmark = pytest.mark.lab
DOCKER = "gcr.io/cloud-builders/docker"


def script(text, image="busybox", **fields):
    return {"name": image, "script": f"#!/bin/sh -e\n{text}", **fields}


@pytest.fixture(params=["docker", "podman"])
def either_engine(request, user):
    if request.param == "podman":
        user.env["DOCKER_HOST"] = os.environ["LAB_PODMAN_HOST"]


def test_steps_share_a_workspace_copy_home_and_volumes(user, either_engine):
    user.write("source.txt", "source\n")
    volumes = [{"name": "cache", "path": "/cache"}]
    steps = [
        script("mv source.txt moved; echo home > ~/h; echo volume > /cache/v", volumes=volumes),
        {
            "name": "busybox",
            "args": ["cat", "/workspace/moved", "/builder/home/h", "/cache/v"],
            "volumes": volumes,
        },
        script(
            "pwd; echo $A; test ! -e /cache; printf out > $BUILDER_OUTPUT/output",
            dir="new",
            env=["A=b=c"],
        ),
        {"name": "busybox", "entrypoint": "sh", "args": ["-c", "echo err >&2; exit 9"]},
    ]
    run = user.build({"steps": steps}, status=1)
    assert [run.log(f"step-{n}") for n in (1, 2, 3)] == [
        "source\nhome\nvolume\n",
        "/workspace/new\nb=c\n",
        "err\n",
    ]
    assert (run.jobs["step-2"]["outputs"], run.jobs["step-3"]["exit_code"]) == (
        {"output": "out"},
        9,
    )
    assert user.has("source.txt")


def test_our_own_format_runs_in_an_image_on_the_source_folder(user, either_engine):
    job = {
        "image": "busybox",
        "secrets": "KEY",
        "run": 'echo "$KEY[$MINE]"; touch made; echo n=1 > $PIPEYARD_OUTPUT',
    }
    run = user.run({"jobs": {"a": job}}, env={"PIPEYARD_SECRET_KEY": "hunter22", "MINE": "x"})
    assert (run.log("a"), run.jobs["a"]["outputs"]) == ("***[]\n", {"n": "1"})
    assert user.has("made")
    assert "sha256:" in user.json("show", run.id, "a")["steps"][0]["digest"]


def test_each_build_has_its_own_cloudbuild_network_for_nested_containers(user, docker):
    serve = (
        "echo $BUILD_ID > id; docker run -d --network=cloudbuild --network-alias=web "
        "-v /workspace:/www busybox httpd -f -h /www"
    )
    steps = [
        script(serve, DOCKER, automapSubstitutions=True),
        script("sleep 2; for _ in 1 2 3 4; do wget -qO- web/id; done"),
        script(
            "echo piped | docker run -i --net cloudbuild busybox sh -c 'cat; wget -qO- web/id'",
            DOCKER,
        ),
        script(
            "printf 'FROM busybox\\nRUN wget -qO- web/id' "
            "| docker build --no-cache --network=cloudbuild -",
            DOCKER,
        ),
    ]
    user.write("cloudbuild.yaml", {"steps": steps})
    assert [build.wait() for build in [user.start("run", "cloudbuild.yaml") for _ in range(2)]] == [
        0,
        0,
    ]
    for run in map(user.show, (found["id"] for found in user.json("runs"))):
        assert run.log("step-1") == f"{run.id}\n" * 4
        assert run.log("step-2") == f"piped\n{run.id}\n"
        assert run.id in run.log("step-3")
        assert lab.leftovers(docker, run.id) == []


def test_buildkit_works_through_the_builds_socket(user):
    user.write("Dockerfile", "FROM busybox\nCOPY Dockerfile /copied\n")
    steps = [
        {
            "name": DOCKER,
            "args": ["build", "-t", "kit:$BUILD_ID", "."],
            "env": ["DOCKER_BUILDKIT=1"],
        },
        {"name": "kit:$BUILD_ID", "args": ["head", "-1", "/copied"]},
    ]
    assert user.build({"steps": steps}).log("step-1") == "FROM busybox\n"


def test_images_are_pulled_from_mirrors_with_dockers_own_logins(user, docker):
    user.write("pipeyard.toml", '[mirrors]\n"docker.io/acme" = "gcr.io/lab-project"\n')
    build = {"steps": [script("echo pulled", "acme/busybox:1")]}
    refused = user.build(build, status=1).jobs["step-0"]["reason"]
    assert refused.startswith("cannot pull gcr.io/lab-project/busybox:1")
    user.log_in_to_registries()
    run = user.build(build)
    assert run.log("step-0") == "pulling gcr.io/lab-project/busybox:1\npulled\n"
    docker.api.remove_image("gcr.io/lab-project/busybox:1")


def test_logins_from_a_credential_helper_reach_steps_masked_and_leave_no_copy(user):
    password = os.environ["LAB_REGISTRY_PASSWORD"]
    answer = f'{{"Username": "{os.environ["LAB_REGISTRY_USER"]}", "Secret": "{password}"}}'
    user.add_program("docker-credential-test", f"echo '{answer}'")
    user.env["DOCKER_CONFIG"] = str(
        user.write("../docker/config.json", '{"credHelpers": {"gcr.io": "test"}}').parent
    )
    push = "i=gcr.io/lab-project/x:1; docker tag busybox $i; docker push -q $i; cat ~/.docker/*"
    run = user.build({"steps": [script(push, DOCKER)]})
    assert run.log("step-0").endswith('{"auths": {"gcr.io": {"auth": "***"}}}')
    assert not list(user.home.rglob("config.json")) + list(user.home.rglob("logins.json"))


def test_only_the_credentials_that_settings_name_are_handed_over(user):
    user.write(
        "pipeyard.toml",
        f'[credentials]\nenv = ["NAMED"]\nfiles = {{"/key" = "{user.write("../key", "k")}"}}\n',
    )
    step = script(
        'echo "${#NAMED} $NAMED [$OTHER]"; cat /key; echo; ! touch /key 2>&-; test ! -e ~/.kube'
    )
    run = user.build({"steps": [step]}, env={"NAMED": "passed-on", "OTHER": "kept"})
    assert run.log("step-0") == "9 *** []\nk\n"


def test_an_image_that_no_step_built_fails_the_push(user):
    run = user.build({"steps": [script("true")], "images": ["127.0.0.1:5000/none:1"]}, status=1)
    assert "no step built an image of that name" in run.jobs["images"]["reason"]


def test_a_step_timeout_stops_its_container(user, either_engine):
    user.env["PIPEYARD_GRACE_SECONDS"] = "1"
    run = user.build({"steps": [script("sleep 1000", timeout="1s")]}, status=1)
    assert run.statuses == {"step-0": "timed_out"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_ended_run_leaves_no_container_and_none_was_privileged(user, docker, number):
    text = (
        "docker run -d busybox sleep 1000; trap 'echo told; exit' TERM; echo up; sleep 1000 & wait"
    )
    process = user.start("run", user.write("cloudbuild.yaml", {"steps": [script(text, DOCKER)]}))
    wait_for(lambda: "| up" in process.output.read_text())
    run = user.show()
    running = docker.containers.list(filters={"label": f"pipeyard.run={run.id}"})
    assert [found.attrs["HostConfig"]["Privileged"] for found in running] == [False, False]
    process.send_signal(number)
    wait_for(lambda: not user.processes())
    assert lab.leftovers(docker, run.id) == []
    assert run.log("step-0").endswith("up\ntold\n" if number == signal.SIGINT else "up\n")


def test_a_large_binary_log_is_whole(user):
    user.build(
        {
            "steps": [
                script(
                    "head -c 30000000 /dev/urandom | tee data; md5sum data > $BUILDER_OUTPUT/output"
                )
            ]
        }
    )
    log = user.pipeyard("logs", "last", "step-0", text=False).stdout
    assert (
        user.show().jobs["step-0"]["outputs"]["output"].split()[0] == hashlib.md5(log).hexdigest()
    )

import signal

import pytest

from support import lab
from support.fleet import hold
from support.servers import git_server
from support.waiting import wait_for

pytestmark = pytest.mark.lab
TOKEN = "git-t0ken-value"
DOCKER = "gcr.io/cloud-builders/docker"


def test_the_reference_pipeline_runs_across_two_workers_from_a_private_git_server(
    fleet, user, docker
):
    lab.check_out_reference(user)
    user.log_in_to_registries()
    user.env["PIPEYARD_SECRET_GIT"] = TOKEN
    with lab.the_node(), git_server(user.folder, TOKEN) as host:
        user.write(
            "pipeyard.toml",
            f"""
            clusters.a3plus-chs = "lab"
            git."http://{host}".token_secret = "GIT"
            [[rules]]
            pipeline = "cloudbuild.yaml"
            guard.policy = "skip-new"
            [[rules]]
            jobs = "*_check"
            queue = "gpu"
            """,
        )
        fleet.worker("cpu")
        fleet.worker("card", "gpu")
        submit = (
            "submit",
            "cloudbuild.yaml",
            "--repo",
            f"http://{host}/project",
            "-p",
            "PROJECT_ID=lab-project",
        )
        first = user.pipeyard(*submit).stdout.strip()
        assert user.json(*submit)["displaced_by"] == first
        run = fleet.wait(first)

    assert set(run.statuses.values()) == {"succeeded"}, run
    assert [name for name, job in run.jobs.items() if job["worker"] == "card"] == [
        "nccl_healthcheck_check",
        "send-to-default",
        "gpu_healthcheck_check",
        "send-to-default-2",
    ]
    commit = user.git("rev-parse", "--short=7", "HEAD")
    assert {name.rpartition(":")[2] for name in run.jobs["images"]["outputs"]} == {commit}
    wait_for(lambda: not lab.leftovers(docker, run.id))


def test_cancel_leaves_no_grandchild_or_container_and_runs_cleanup(fleet, user, docker):
    fleet.worker("one", "default", "--slots", 3, env={"PIPEYARD_GRACE_SECONDS": "1"})
    tree = "sh -c 'setsid sleep 1000 & sleep 1000' & trap '' TERM; echo up; sleep 1000"
    jobs = {
        "host": {"run": tree},
        "box": {"image": "busybox", "run": tree},
        "cleanup": {"needs": ["host", "box"], "when": "always", "run": hold("cleaning")},
    }
    name = fleet.submit({"jobs": jobs})
    wait_for(lambda: user.pipeyard("logs", name).stdout.count("| up") == 2)
    assert len(lab.leftovers(docker, name)) == 1
    user.pipeyard("cancel", name)
    fleet.wait_for_file("cleaning")
    assert lab.leftovers(docker, name) == []
    assert user.sleepers() == []
    fleet.touch("cleaning.end")
    assert fleet.wait(name).statuses == {
        "host": "cancelled",
        "box": "cancelled",
        "cleanup": "succeeded",
    }


def test_a_restarted_worker_removes_the_containers_of_its_previous_life(fleet, user, docker):
    fleet.worker("one")
    name = fleet.submit({"jobs": {"a": {"image": "busybox", "run": "echo up; sleep 1000"}}})
    wait_for(lambda: user.show().log("a") == "up\n")
    fleet.signal("one", signal.SIGKILL)
    assert len(lab.leftovers(docker, name)) == 1
    fleet.worker("one")
    assert (lab.leftovers(docker, name), user.show().statuses) == ([], {"a": "lost"})


def test_a_jobs_containers_get_its_gpus_and_no_others(fleet, user):
    user.write("pipeyard.toml", '[[rules]]\nqueue = "gpu"\n')
    fleet.worker("card", "gpu", "--gpus", "6,7", "--gpus-per-job", 2)
    inspect = "docker inspect -f '{{range .HostConfig.DeviceRequests}}{{.DeviceIDs}}{{end}}'"
    steps = [
        {"name": DOCKER, "script": f"{inspect} $HOSTNAME; echo $CUDA_VISIBLE_DEVICES"},
        {
            "name": DOCKER,
            "script": f"{inspect} $(docker create --gpus all busybox)",
            "waitFor": ["-"],
        },
    ]
    run = fleet.run({"steps": steps}, name="cloudbuild.yaml")
    assert (run.log("step-0"), run.log("step-1")) == ("[6 7]\n0,1\n", "[6 7]\n")

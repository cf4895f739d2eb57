import contextlib
import fcntl
import os
import shutil
import subprocess

from support.user import CHECKOUT, shared_file


def kubectl(*arguments):
    return subprocess.run(
        ["kubectl", *arguments], check=True, capture_output=True, text=True
    ).stdout


@contextlib.contextmanager
def the_node():
    """The pipelines relabel the cluster's one node, so tests take turns."""
    with open(f"{os.environ['LAB_STATE']}/node.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            kubectl("label", "node", "lab", "lab/faulty-")


def check_out_reference(user):
    reference = shared_file("reference/cloudbuild.yaml")
    shutil.copytree(CHECKOUT / "tests/reference_build", user.project, dirs_exist_ok=True)
    user.write("cloudbuild.yaml", reference.read_bytes())
    user.write(".gitignore", "pipeyard.toml\n")
    user.commit_all()


def leftovers(docker, run):
    label = {"label": f"pipeyard.run={run}"}
    return docker.api.containers(all=True, filters=label) + docker.api.networks(filters=label)

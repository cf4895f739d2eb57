"""Hands the worker's registry logins to the steps of a build."""

import base64
import json
from typing import Any

from docker import auth
from docker.errors import DockerException

from pipeyard.pipeline.model import encode
from pipeyard.tasks.shells.builder import write_for_steps
from pipeyard.tasks.surroundings import Surroundings

CONFIG = ".docker/config.json"


def hand_over(around: Surroundings) -> None:
    """Write them into the build's HOME once, so that a step's own `docker login` adds to them."""
    workspace = around.workspace
    kept = workspace.root / "credentials" / "logins.json"
    with workspace.once("logins") as first:
        if first:
            text = json.dumps({"auths": _resolve(around)})
            for path in (workspace.home / CONFIG, kept):
                write_for_steps(path, text)
    for login in json.loads(kept.read_text())["auths"].values():
        password = base64.b64decode(login["auth"]).decode().partition(":")[2]
        around.log.masker.add([password, login["auth"], login.get("identitytoken", "")])


def _resolve(around: Surroundings) -> dict[str, dict[str, str]]:
    """A step has no credential helpers, so their answers are written out."""
    config: Any = auth.load_config()
    plan = encode(around.graph.plan).decode()
    # gcloud registers a helper for dozens of registries, and each takes a second to answer.
    registries = [*config.auths, *(host for host in config.cred_helpers if host in plan)]
    logins = {}
    for registry in registries:
        try:
            found = config.resolve_authconfig(auth.resolve_index_name(registry)) or {}
        except DockerException as error:
            around.log.say(f"no login for {registry}: {error}")
            continue
        found = {name.lower(): value for name, value in found.items()}
        if found.get("password") or found.get("identitytoken"):
            pair = f"{found.get('username', '')}:{found.get('password', '')}"
            logins[registry] = {"auth": base64.b64encode(pair.encode()).decode()}
        if token := found.get("identitytoken"):
            logins[registry]["identitytoken"] = token
    return logins

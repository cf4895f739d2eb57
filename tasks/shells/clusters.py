"""Gives a step the kube contexts that settings map its clusters to, and never any other."""

import base64
import json
import os
import shutil
from pathlib import Path
from typing import Any

import yaml

from pipeyard.errors import InvalidError, Location
from pipeyard.pipeline.model import Step
from pipeyard.settings import FILE_NAME, Settings
from pipeyard.tasks.surroundings import Surroundings

FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key")
SECRET_FIELDS = ("token", "password", "client-key-data")
SHIM = Path(__file__).with_name("gcloud.sh")


def kubeconfig_for(settings: Settings, cluster: str, at: Location | None = None) -> dict[str, Any]:
    """A kubeconfig that holds one context and needs no other file."""
    if cluster not in settings.clusters:
        raise InvalidError(
            f"the cluster '{cluster}' is not mapped to a kube context; add this to {FILE_NAME}:\n"
            f'  [clusters]\n  {json.dumps(cluster)} = "CONTEXT"\n'
            "`kubectl config get-contexts` lists yours",
            at,
        )
    name = settings.clusters[cluster]
    context = _entry("context", name, cluster)
    user = _entry("user", context["user"], cluster) if context.get("user") else {}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "contexts": [{"name": name, "context": {**context, "cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": _entry("cluster", context["cluster"], cluster)}],
        "users": [{"name": name, "user": user}],
    }


def provide(around: Surroundings, step: Step) -> Path:
    """Make a folder with the step's kubeconfig, each of its clusters and the gcloud shim."""
    folder = around.trace.scratch / "kube"
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "bin").mkdir(parents=True)
    (folder / "clusters").mkdir()
    shutil.copy(SHIM, folder / "bin" / "gcloud")
    (folder / "bin" / "gcloud").chmod(0o755)
    for cluster in reversed(step.clusters):
        config = kubeconfig_for(around.context.settings, cluster)
        for path in (folder / "clusters" / cluster.replace("/", "_"), folder / "config"):
            path.write_text(json.dumps(config))
            path.chmod(0o666)
    for path in (folder, folder / "bin", folder / "clusters"):
        path.chmod(0o777)
    return folder


def mask_credentials(around: Surroundings) -> None:
    """A context carries over in the build's HOME, so every step's log needs this."""
    jobs = around.graph.plan.jobs
    for cluster in {name for job in jobs for step in job.steps for name in step.clusters}:
        if cluster in around.context.settings.clusters:
            user = kubeconfig_for(around.context.settings, cluster)["users"][0]["user"]
            around.log.masker.add(user[field] for field in SECRET_FIELDS if field in user)


def _entry(kind: str, name: str, cluster: str) -> dict[str, Any]:
    """As kubectl merges them, the first file that has a name wins."""
    files = (os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")).split(os.pathsep)
    for file in map(Path, filter(os.path.isfile, files)):
        try:
            config = yaml.load(file.read_bytes(), yaml.CSafeLoader) or {}
            for entry in config.get(f"{kind}s") or []:
                if entry["name"] == name:
                    return _embed_files(entry[kind] or {}, file.parent)
        except OSError as error:
            raise InvalidError(f"cannot read {error.filename}: {error.strerror}") from None
        except (yaml.YAMLError, AttributeError, KeyError, TypeError):
            raise InvalidError(
                f"{file} is not a kubeconfig; `kubectl config view` says why"
            ) from None
    raise InvalidError(
        f"the cluster '{cluster}' needs the {kind} '{name}', which is not in "
        f"{' or '.join(files)}; correct [clusters] in {FILE_NAME}"
    )


def _embed_files(entry: dict[str, Any], folder: Path) -> dict[str, Any]:
    for field in FILE_FIELDS:
        if path := entry.pop(field, None):
            entry[f"{field}-data"] = base64.b64encode((folder / path).read_bytes()).decode()
    if path := entry.pop("tokenFile", None):
        entry["token"] = (folder / path).read_text().strip()
    return entry

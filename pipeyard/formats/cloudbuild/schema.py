"""The fields of a build file: the inputs of the Cloud Build API's Build resource."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from pipeyard.errors import InvalidError
from pipeyard.formats import sections, yamlfile
from pipeyard.formats.cloudbuild import limits
from pipeyard.formats.sections import Scalar
from pipeyard.formats.yamlfile import Node, Text
from pipeyard.pipeline.durations import parse_duration


def _seconds(text: Text) -> float | None:
    """The API reads a duration of zero as one that is not set."""
    return None if re.fullmatch(r"0+(\.0+)?s?", text) else parse_duration(text)


def _exit_code(text: Text) -> int:
    if not 0 <= int(text) <= 255:
        raise ValueError(text)
    return int(text)


def _is_loose(text: Text) -> bool:
    return {"MUST_MATCH": False, "0": False, "ALLOW_LOOSE": True, "1": True}[text.upper()]


class Duration(sections.Section):
    seconds: float | None
    text: str


Seconds = Annotated[
    Duration,
    Scalar(
        lambda text: Duration(at=text.at, seconds=_seconds(text), text=text),
        "a length of time such as 600s",
    ),
]
ExitCode = Annotated[int, Scalar(_exit_code, "an exit code from 0 to 255")]
Looseness = Annotated[bool, Scalar(_is_loose, "MUST_MATCH or ALLOW_LOOSE")]
Ciphertexts = dict[Text, list[Text]]
"""By variable. They are never decrypted here, so a placeholder such as [KEY] will do."""


class Section(sections.Section):
    @staticmethod
    def spellings(field: str) -> tuple[str, ...]:
        first, *rest = field.split("_")
        return (first + "".join(word.capitalize() for word in rest), field)


class Volume(Section):
    name: Text
    path: Text


class StepResult(Section):
    name: Text
    attestation_content: Text | None = None
    attestation_type: Text | None = None


class BuildStep(Section):
    name: Text
    id: Text | None = None
    wait_for: list[Text] = []
    entrypoint: Text | None = None
    args: list[Text] = []
    script: Text | None = None
    dir: Text | None = None
    env: list[Text] = []
    secret_env: list[Text] = []
    volumes: list[Volume] = []
    timeout: Seconds | None = None
    allow_failure: bool = False
    allow_exit_codes: list[ExitCode] = []
    automap_substitutions: bool | None = None
    results: list[StepResult] = []


class Pool(Section):
    name: Text | None = None


class Options(Section):
    env: list[Text] = []
    secret_env: list[Text] = []
    volumes: list[Volume] = []
    substitution_option: Looseness = False
    dynamic_substitutions: bool = False
    automap_substitutions: bool = False
    # These choose Google's machines and logs. Any value passes, since Google keeps adding some.
    machine_type: Text | None = None
    disk_size_gb: int | None = None
    pool: Pool | None = None
    worker_pool: Text | None = None
    worker_release: Text | None = None
    ranked_machine_series: list[Text] = []
    logging: Text | None = None
    log_streaming_option: Text | None = None
    default_logs_bucket_behavior: Text | None = None
    enable_structured_logging: bool | None = None
    pubsub_topic: Text | None = None
    requested_verify_option: Text | None = None
    source_provenance_hash: list[Text] = []


class ManagedSecret(Section):
    version_name: Text
    env: Text


class InlineSecrets(Section):
    kms_key_name: Text
    env_map: Ciphertexts


class KmsSecrets(Section):
    kms_key_name: Text
    secret_env: Ciphertexts


class AvailableSecrets(Section):
    secret_manager: list[ManagedSecret] = []
    inline: list[InlineSecrets] = []


class Objects(Section):
    location: Text
    paths: list[Text]


class MavenArtifact(Section):
    repository: Text
    path: Text | None = None
    deploy_folder: Text | None = None
    artifact_id: Text | None = None
    group_id: Text | None = None
    version: Text | None = None


class PythonPackage(Section):
    repository: Text
    paths: list[Text]


class NpmPackage(Section):
    repository: Text
    package_path: Text | None = None
    archive: Text | None = None


class GoModule(Section):
    repository_name: Text | None = None
    repository_location: Text | None = None
    repository_project_id: Text | None = None
    source_path: Text | None = None
    module_path: Text | None = None
    module_version: Text | None = None


class OciImage(Section):
    file: Text
    registry_path: Text
    tags: list[Text] = []


class GenericArtifact(Section):
    folder: Text
    registry_path: Text


class Artifacts(Section):
    images: list[Text] = []
    objects: Objects | None = None
    maven_artifacts: list[MavenArtifact] = []
    python_packages: list[PythonPackage] = []
    npm_packages: list[NpmPackage] = []
    go_modules: list[GoModule] = []
    oci: list[OciImage] = []
    generic_artifacts: list[GenericArtifact] = []


class GitRepository(Section):
    url: Text | None = None
    developer_connect: Text | None = None


class GitSource(Section):
    repository: GitRepository
    revision: Text
    dest_path: Text
    depth: int = 1
    recurse_submodules: bool = False
    fetch_tags: bool = False


class ArtifactSource(Section):
    resource: Text
    dest_path: Text | None = None


class Dependency(Section):
    git_source: GitSource | None = None
    generic_artifact: ArtifactSource | None = None
    empty: bool = False


class GitHttp(Section):
    proxy_secret_version_name: Text | None = None


class GitConfig(Section):
    http: GitHttp | None = None


class Build(Section):
    steps: list[BuildStep]
    timeout: Seconds | None = None
    queue_ttl: Seconds | None = None
    substitutions: dict[Text, Text] = {}
    images: list[Text] = []
    artifacts: Artifacts | None = None
    options: Options | None = None
    tags: list[Text] = []
    secrets: list[KmsSecrets] = []
    available_secrets: AvailableSecrets | None = None
    service_account: Text | None = None
    logs_bucket: Text | None = None
    dependencies: list[Dependency] = []
    git_config: GitConfig | None = None


# What `gcloud builds describe` adds to a build, by the path of the mapping that holds it.
OUTPUT_FIELDS = {
    "": "id name project_id status status_detail create_time start_time finish_time results timing "
    "failure_info warnings log_url build_trigger_id source_provenance approval",
    "steps": "status exit_code timing pull_timing",
    "options": "resolved_worker_release",
    "options.pool": "worker_release resolved_worker_release",
    "artifacts": "",
    "artifacts.objects": "timing",
}
OUTPUT_KEYS = {
    path: {key for field in fields.split() for key in Section.spellings(field)}
    for path, fields in OUTPUT_FIELDS.items()
}


def load(file: Path) -> Build:
    top = yamlfile.load(file)
    if isinstance(top.value, dict):
        _check_outline(top.value.items())
    build = sections.read(_without_outputs(top, ""), Build)
    if not build.steps:
        raise InvalidError("'steps' is empty; a build needs at least one step", build.at)
    return build


def _check_outline(entries: Iterable[tuple[Text, Node]]) -> None:
    for key, node in entries:
        if key == "source":
            raise InvalidError(
                "a build file cannot set 'source'; remove it and pass the folder with --source",
                key.at,
            )
        if key == "steps" and isinstance(node.value, list):
            limits.check_count(node.value, limits.STEPS, "steps", key.at)


def _without_outputs(node: Node, path: str) -> Node:
    if path not in OUTPUT_KEYS:
        return node
    if isinstance(node.value, list):
        return Node([_without_outputs(item, path) for item in node.value], node.at)
    if not isinstance(node.value, dict):
        return node
    inputs = {
        key: _without_outputs(child, f"{path}.{key}" if path else key)
        for key, child in node.value.items()
        if key not in OUTPUT_KEYS[path]
    }
    return Node(inputs, node.at)

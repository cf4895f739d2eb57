"""Fields that matter only on Google's machines. They are checked and recorded, and do nothing."""

from typing import Any

from pipeyard.formats.cloudbuild import images, limits
from pipeyard.formats.cloudbuild.schema import Build, Options, Section
from pipeyard.formats.cloudbuild.substitutions import Substitutions

VERBATIM_OPTIONS = (
    "machine_type",
    "disk_size_gb",
    "worker_release",
    "ranked_machine_series",
    "logging",
    "log_streaming_option",
    "default_logs_bucket_behavior",
    "enable_structured_logging",
    "requested_verify_option",
    "source_provenance_hash",
)


def record(build: Build, substitutions: Substitutions) -> dict[str, Any]:
    """The fields that are set, under the API's names."""
    http = build.git_config and build.git_config.http
    proxy = substitutions.text(http.proxy_secret_version_name) if http else ""
    fields = {
        "tags": _tags(build, substitutions),
        "serviceAccount": substitutions.text(build.service_account),
        "logsBucket": substitutions.text(build.logs_bucket),
        "gitConfig": proxy and {"http": {"proxySecretVersionName": proxy}},
        "options": build.options and _options(build.options, substitutions),
    }
    return _set_only(fields)


def pool_name(recorded: dict[str, Any]) -> str:
    """The last part of projects/P/locations/L/workerPools/NAME, which rules can send to a queue."""
    options = recorded.get("options", {})
    name: str = options.get("pool", {}).get("name") or options.get("workerPool", "")
    return name.rpartition("/")[2]


def _options(options: Options, substitutions: Substitutions) -> dict[str, Any]:
    pool = substitutions.text(options.pool.name) if options.pool else ""
    fields = {Section.spellings(name)[0]: getattr(options, name) for name in VERBATIM_OPTIONS}
    fields["pool"] = pool and {"name": pool}
    fields["workerPool"] = substitutions.text(options.worker_pool)
    fields["pubsubTopic"] = substitutions.text(options.pubsub_topic)
    return _set_only(fields)


def _tags(build: Build, substitutions: Substitutions) -> list[str]:
    remedy = "use up to 128 letters, digits, _ . and -, and do not start with . or -"
    tags: dict[str, None] = {}
    for written in dict.fromkeys(build.tags):
        if tag := substitutions.valid(written, _is_tag_or_empty, "tag", remedy).text:
            tags[tag] = None
            limits.check_count(tags, limits.TAGS, "tags", written.at)
    return list(tags)


def _is_tag_or_empty(text: str) -> bool:
    return not text or bool(images.TAG.fullmatch(text))


def _set_only(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}

"""Checks that a build's secrets are declared, and reach each step once."""

from collections.abc import Collection, Iterator

from pipeyard.errors import InvalidError, suggest
from pipeyard.formats.cloudbuild import limits
from pipeyard.formats.cloudbuild.schema import Build, BuildStep
from pipeyard.formats.cloudbuild.substitutions import Substitutions
from pipeyard.formats.yamlfile import Text


def check_declarations(build: Build, substitutions: Substitutions) -> list[str]:
    """Return the secrets that no step uses."""
    declared: dict[Text, Text] = {}
    for name in _declared(build, substitutions):
        if not name or "=" in name:
            raise InvalidError(f"'{name}' cannot name a variable; rename the secret", name.at)
        if name in declared:
            line = declared[name].at.line
            raise InvalidError(f"secret {name} is also declared on line {line}; keep one", name.at)
        declared[name] = name
        limits.check_count(declared, limits.SECRETS, "secrets", name.at)
    used = [name for step in build.steps for name in step.secret_env] + _shared(build)
    for name in used:
        if name not in declared:
            remedy = suggest(name, declared, "declared secrets")
            raise InvalidError(
                f"secret {name} is not declared; add it to availableSecrets ({remedy})", name.at
            )
    return sorted(declared.keys() - set(used))


def of_step(build: Build, step: BuildStep, plain_variables: Collection[str]) -> tuple[str, ...]:
    names: dict[Text, Text] = {}
    for name in (*_shared(build), *step.secret_env):
        if name in names:
            raise InvalidError(
                f"the step already gets secret {name} from line {names[name].at.line}; "
                "list it once",
                name.at,
            )
        if name in plain_variables:
            raise InvalidError(f"{name} is in both env and secretEnv; keep one", name.at)
        names[name] = name
    return tuple(map(str, names))


def _shared(build: Build) -> list[Text]:
    return build.options.secret_env if build.options else []


def _declared(build: Build, substitutions: Substitutions) -> Iterator[Text]:
    encrypted = [(group.kms_key_name, group.secret_env) for group in build.secrets]
    if available := build.available_secrets:
        encrypted += [(group.kms_key_name, group.env_map) for group in available.inline]
        for secret in available.secret_manager:
            substitutions.expand(secret.version_name)
            yield secret.env
    for key_name, values in encrypted:
        substitutions.expand(key_name)
        for name, parts in values.items():
            # Base64 spends four characters on three bytes.
            limits.check_length("".join(parts), (limits.SECRET_BYTES + 2) // 3 * 4, name, name.at)
            yield name

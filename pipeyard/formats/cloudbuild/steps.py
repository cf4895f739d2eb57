"""Turns a build step into the model's step."""

from pipeyard.errors import InvalidError
from pipeyard.formats.cloudbuild import builders, clusters, images, limits, secrets, volumes
from pipeyard.formats.cloudbuild.schema import Build, BuildStep
from pipeyard.formats.cloudbuild.substitutions import Substitutions
from pipeyard.formats.yamlfile import Text
from pipeyard.pipeline.model import Step

IMAGE_BUILDERS = ("docker", "executor")
"""`executor` is kaniko."""


class StepReader:
    def __init__(self, build: Build, substitutions: Substitutions, build_timeout: float) -> None:
        self._build = build
        self._substitutions = substitutions
        self._budget = substitutions.keys.budget
        self._build_timeout = build_timeout
        self._shared_env = self._env(build.options.env if build.options else [])

    def read(self, step: BuildStep) -> Step:
        if step.script and (step.args or step.entrypoint):
            raise InvalidError(
                "'script' cannot be combined with 'args' or 'entrypoint'; "
                "remove them, and choose the interpreter with a #! line",
                step.script.at,
            )
        image = images.expand_name(step.name, self._substitutions)
        entrypoint = self._substitutions.text(step.entrypoint) or None
        program = builders.program(image, entrypoint)
        args = self._args(step, program)
        script = str(step.script or "")
        env = self._shared_env | self._env(step.env)
        secret_names = secrets.of_step(self._build, step, env)
        if self._automaps(step):
            mapped = self._substitutions.as_environment([script, *args], (step.script or step).at)
            env = {name: mapped[name] for name in mapped if name not in secret_names} | env
        mounts = volumes.of_step(self._build, step)
        size = sum(map(len, (script, *args, *env.values())))
        self._budget.spend(step.at, work=self._budget.REFERENCE * len(mounts), characters=size)
        return Step(
            builder=True,
            image=image,
            entrypoint=entrypoint,
            host_entrypoint=builders.host_entrypoint(image, args),
            args=tuple(args),
            script=script or None,
            env=env,
            secrets=secret_names,
            dir=self._dir(step),
            timeout=self._timeout(step),
            volumes=mounts,
            clusters=clusters.find(program, args, script, env, self._budget, step.at),
        )

    def _automaps(self, step: BuildStep) -> bool:
        if step.automap_substitutions is not None:
            return step.automap_substitutions
        return bool(self._build.options and self._build.options.automap_substitutions)

    def _args(self, step: BuildStep, program: str) -> list[str]:
        limits.check_count(step.args, limits.ARGS, "args", step.at)
        if program in IMAGE_BUILDERS:
            images.want_names_in(step.args, self._substitutions)
        return [self._limited(arg, limits.ARG_LENGTH, "this arg") for arg in step.args]

    def _dir(self, step: BuildStep) -> str:
        if not step.dir:
            return ""
        return volumes.locate(self._limited(step.dir, limits.DIR_LENGTH, "'dir'"))

    def _limited(self, text: Text, limit: int, noun: str) -> str:
        value = self._substitutions.expand(text)
        if not value.awaited:
            limits.check_length(value.text, limit, noun, text.at)
        return value.text

    def _env(self, entries: list[Text]) -> dict[str, str]:
        if entries:
            limits.check_count(entries, limits.ENV_ENTRIES, "env entries", entries[-1].at)
        env = {}
        for entry in entries:
            text = self._substitutions.valid(entry, _is_pair, "env entry", "write KEY=VALUE").text
            name, _, env[name] = text.partition("=")
            limits.check_length(env[name], limits.ENV_VALUE_LENGTH, name[:100], entry.at)
        return env

    def _timeout(self, step: BuildStep) -> float | None:
        if not step.timeout or not step.timeout.seconds:
            return None
        if step.timeout.seconds > self._build_timeout:
            raise InvalidError(
                f"the step's timeout of {step.timeout.text} is longer than the build's of "
                f"{self._build_timeout:g}s; lower it, or raise the top-level 'timeout'",
                step.timeout.at,
            )
        return step.timeout.seconds


def _is_pair(entry: str) -> bool:
    return entry.find("=") > 0

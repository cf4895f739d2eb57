"""One try of a job: what a format's `drive` is given, and the report of how it went."""

import contextlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pipeyard import files, formats
from pipeyard.errors import JobFailedError, JobStoppedError, PipeyardError, StepTimedOutError
from pipeyard.pipeline.model import Repository, Status, Step
from pipeyard.pipeline.protocols import Outputs, Shell
from pipeyard.runs import secrets
from pipeyard.store.replies import Report
from pipeyard.tasks import outputs, shells
from pipeyard.tasks.surroundings import Surroundings

if TYPE_CHECKING:
    from pipeyard.tasks.artifacts import Artifacts

logger = logging.getLogger(__name__)


class JobAttempt:
    def __init__(self, around: Surroundings, inputs: Outputs) -> None:
        self.plan, self.job, self.inputs = around.graph.plan, around.job, inputs
        self._around = around
        self._settings = around.context.settings
        self._shells: dict[str, Shell] = {}
        self._outputs: dict[str, str] = {}
        self._added_env: dict[str, str] = {}
        self._artifacts: Artifacts | None = None

    def run(self) -> Report:
        try:
            with contextlib.ExitStack() as at_end:
                at_end.callback(self._around.log.close)
                at_end.callback(self._store_artifacts)
                self._work()
            self._discard_own_workspace()
            report = Report(status=Status.SUCCEEDED, exit_code=0)
        except Exception as error:
            report = self._report_of(error)
        mask = self._around.log.masker.mask_text
        return replace(
            report,
            reason=mask(report.reason) if report.reason else "",
            outputs=self._outputs,
            log_size=self._around.log.size,
            details=self._around.details,
        )

    def exec(self, step: Step) -> int:
        self._around.check_stop()
        env = {**self._around.variables, **self._added_env, **step.env}
        env |= {name: self._secret(name) for name in step.secrets}
        name = shells.choose(step, self._settings)
        if name not in self._shells:
            self._shells[name] = shells.make(name, self._around)
            self._shells[name].open()
        code = self._shells[name].exec(replace(step, env=env), self._around.log.write)
        for output, value in outputs.collect(self._around.trace).items():
            self.set_output(output, value)
        return code

    def say(self, text: str) -> None:
        self._around.log.say(text)

    def add_env(self, variables: Mapping[str, str]) -> None:
        self._added_env |= variables
        self._around.note(env=variables)

    def read_outbox(self, name: str, limit: int) -> str | None:
        data = outputs.read_plain_file(f"{self._around.outbox}/{name}", limit)
        if data is None:
            return None
        return self._around.log.masker.mask_text(data.decode(errors="replace"))

    def set_output(self, name: str, value: str) -> None:
        if self._around.log.masker.mask_text(f"{name}={value}") != f"{name}={value}":
            raise JobFailedError(f"the output '{name}' holds a secret, and outputs are on record")
        self._outputs[name] = value

    def keep_artifacts(self, patterns: Sequence[str], *, required: bool = True) -> list[str]:
        top = self._around.workspace.files
        return self._archive().add_matches(top, patterns, required=required)

    def keep_text(self, name: str, text: str) -> None:
        self._archive().add_text(name, text)

    def push_image(self, name: str) -> str:
        if not self._settings.containers:
            return self._push_with_host_docker(name)
        from pipeyard.tasks.shells import images

        return images.push(self._around, name)

    def checkout(self, repository: Repository, folder: str) -> None:
        from pipeyard.tasks import checkout

        checkout.fetch(self._around, repository, self._around.workspace.files / folder)

    def _push_with_host_docker(self, name: str) -> str:
        """The steps built it with the host's docker, whichever engine that talks to."""
        if code := self.exec(Step(entrypoint="docker", args=("push", name))):
            raise JobFailedError(f"docker push {name} exited with {code}", code)
        return ""

    def _work(self) -> None:
        around = self._around
        around.prepare()
        if not around.workspace.in_place:
            from pipeyard.tasks import filling

            around.interruptibly(lambda: filling.fill(around))
        if self.job.sends_workspace:
            from pipeyard.tasks import parcels

            around.interruptibly(lambda: parcels.send(around))
            return
        with self._own_gpus():
            self._drive()

    @contextlib.contextmanager
    def _own_gpus(self) -> Iterator[None]:
        around, gpus = self._around, self._around.context.gpus
        with contextlib.ExitStack() as held:
            if gpus.devices:
                around.gpus = []
                if self.job.queue in gpus.queues:
                    tenant = around.lease.run if self.plan.together else around.lease.token
                    around.gpus = held.enter_context(gpus.taking(tenant, around.check_stop))
                self.add_env({"CUDA_VISIBLE_DEVICES": ",".join(around.gpus)})
            yield

    def _drive(self) -> None:
        try:
            with contextlib.ExitStack() as at_end:
                at_end.callback(self._close_shells)
                formats.get_format(self.plan.format).drive(self)
        except JobFailedError:
            # What a failed job has written, such as a test report, is what people want most.
            if self.job.artifacts:
                self.keep_artifacts(self.job.artifacts, required=False)
            raise
        if self.job.artifacts:
            self.keep_artifacts(self.job.artifacts)

    def _discard_own_workspace(self) -> None:
        """Nothing needs the copy that one job had to itself, unless that job failed."""
        if not self.job.workspace and not self._around.workspace.in_place:
            files.remove_tree(self._around.workspace.root)

    def _close_shells(self) -> None:
        with contextlib.ExitStack() as every:
            for shell in self._shells.values():
                every.callback(shell.close)

    def _secret(self, name: str) -> str:
        if (value := secrets.find_secret(self._settings, name)) is None:
            raise JobFailedError(secrets.describe_missing(self._settings, name))
        self._around.log.masker.add([value])
        return value

    def _archive(self) -> "Artifacts":
        from pipeyard.tasks.artifacts import Artifacts

        self._artifacts = self._artifacts or Artifacts(self._around.trace.scratch / "artifacts")
        return self._artifacts

    def _store_artifacts(self) -> None:
        if self._artifacts:
            self._artifacts.close()
        if self._artifacts and self._artifacts.names:
            around = self._around
            around.record.write_artifacts(self.job.id, around.attempt, self._artifacts.path)
            around.note(artifacts=len(self._artifacts.names))

    def _report_of(self, error: Exception) -> Report:
        stop = self._around.stop()
        if isinstance(error, JobStoppedError) and stop:
            return Report(status=stop.status, reason=stop.reason)
        if isinstance(error, StepTimedOutError):
            return Report(status=Status.TIMED_OUT, reason=str(error))
        if isinstance(error, JobFailedError):
            allowed = error.exit_code in self.job.allow_exit_codes
            return Report(
                status=Status.FAILED, reason=str(error), exit_code=error.exit_code, allowed=allowed
            )
        if isinstance(error, PipeyardError | OSError):
            return Report(status=Status.FAILED, reason=str(error))
        where = {"run": self._around.lease.run, "job": self.job.id, "queue": self.job.queue}
        logger.error("a fault in Pipeyard failed a job", exc_info=error, extra=where)
        return Report(status=Status.FAILED, reason=f"a fault in Pipeyard: {error!r}")

"""What a build does around its steps. Each action reads the spec that planning wrote."""

import json
import posixpath

from pipeyard.pipeline.model import Repository
from pipeyard.pipeline.protocols import Attempt

STEP_OUTPUT_BYTES = 50 * 1024


def keep_step_output(attempt: Attempt) -> None:
    if (output := attempt.read_outbox("output", STEP_OUTPUT_BYTES)) is not None:
        attempt.set_output("output", output)


def run_action(attempt: Attempt) -> None:
    actions = {"fetch": _fetch, "push": _push, "keep": _keep}
    actions[attempt.job.spec["action"]](attempt)


def _fetch(attempt: Attempt) -> None:
    for checkout in attempt.job.spec["checkouts"]:
        attempt.checkout(Repository(**checkout["repository"]), checkout["folder"])


def _push(attempt: Attempt) -> None:
    for name in attempt.job.spec["images"]:
        attempt.set_output(name, attempt.push_image(name))


def _keep(attempt: Attempt) -> None:
    manifest = []
    for upload in attempt.job.spec["uploads"]:
        kind, destination = upload["kind"], upload["destination"]
        for path in attempt.keep_artifacts(upload["patterns"]):
            # Cloud Storage gets a matched file under its own name, without its folders.
            name = posixpath.basename(path)
            location = posixpath.join(destination, name) if kind == "objects" else destination
            manifest.append(json.dumps({"kind": kind, "path": path, "location": location}) + "\n")
    attempt.keep_text(attempt.job.spec["manifest"], "".join(manifest))
    attempt.say(f"Kept {len(manifest)} file(s) in the run's record; none was uploaded to Google.")

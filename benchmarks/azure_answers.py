"""Compares our expansions with the recorded answers of Azure's own preview service.

python benchmarks/azure_answers.py FOLDER

FOLDER is a checkout of PGielniak/azdo-pipeline-emulator. An answer is a response.json under
research/experiments. We agree with an expansion if ours is the same once both are in Azure's long
form, and with a refusal if expanding or planning refuses the file too.
"""

import argparse
import json
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from pipeyard.errors import InvalidError, Location, PipeyardError
from pipeyard.formats import get_format
from pipeyard.formats.azure.templates import dump, expand
from pipeyard.formats.yamlfile import Node
from pipeyard.pipeline.protocols import Request

RUN_ID = "00000000-0000-0000-0000-000000000000"
REPOSITORIES = "fixtures/oracle/references/repos"


class Answer(NamedTuple):
    """Either `expansion` or `refusal` is set."""

    name: str
    pipeline: str
    params: dict[str, str]
    expansion: str | None
    refusal: str | None


def responses(experiments: Path) -> Iterator[Answer]:
    for path in sorted(experiments.rglob("response.json")):
        folder, response = path.parent, json.loads(path.read_text())
        given = re.search(r"`templateParameters`: `(.*)`", (folder / "README.md").read_text())
        yield Answer(
            str(folder.relative_to(experiments)),
            (folder / "probe.yml").read_text(),
            json.loads(given[1]) if given else {},
            response.get("finalYaml"),
            response.get("message"),
        )


def transcripts(experiments: Path) -> Iterator[Answer]:
    """More answers, of the expression and directive probes, which are kept as Markdown."""
    for path in sorted(experiments.glob("E0[123]-*/*.md")):
        blocks = re.findall(r"^### (.*)\n+```\w*\n((?s:.*?))^```", path.read_text(), re.MULTILINE)
        if len(blocks) == 2 and "yamlOverride" in blocks[0][0]:
            (_, pipeline), (title, body) = blocks
            result = (body, None) if "finalYaml" in title else (None, json.loads(body)["message"])
            yield Answer(str(path.relative_to(experiments)), pipeline, {}, *result)


def plain(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {str(key): plain(value) for key, value in node.value.items()}
    if isinstance(node.value, list):
        return [plain(item) for item in node.value]
    return str(node.value or "")


def long_form(root: dict[str, Any]) -> dict[str, Any]:
    """Fills in what Azure's preview does: implied levels, and the long forms of keys."""
    root.pop("parameters", None)
    if "steps" in root:
        root["jobs"] = [{"job": "Job", "steps": root.pop("steps")}]
    if "jobs" in root:
        root["stages"] = [{"stage": "__default", "jobs": root.pop("jobs")}]
    if isinstance(root.get("trigger"), list):
        root["trigger"] = {"branches": {"include": root["trigger"]}}
    return lengthen(root)


def lengthen(holder: dict[str, Any]) -> dict[str, Any]:
    if isinstance(variables := holder.get("variables"), dict):
        holder["variables"] = [{"name": name, "value": value} for name, value in variables.items()]
    for item in [*holder.get("stages", ()), *holder.get("jobs", ())]:
        lengthen(item)
    for step in holder.get("steps", ()):
        if "script" in step:
            step |= {"task": "CmdLine@2", "inputs": {"script": step.pop("script")}}
    return holder


def judge(answer: Answer, checkout: Path, source: Path) -> tuple[str, str]:
    """The outcome, and what to show for it."""

    def open_repository(alias: str, ref: str | None, at: Location) -> Path:
        if not (folder := checkout / REPOSITORIES / alias).is_dir():
            raise InvalidError(f"repository '{alias}' does not exist", at)
        return folder

    file = source / "azure-pipelines.yml"
    file.write_text(answer.pipeline)
    phase = "expanding"
    try:
        expanded = expand(file, source, answer.params, {}, open_repository)
        if expanded.missing:
            raise InvalidError(f"no value for {[missing.name for missing in expanded.missing]}")
        if answer.refusal:
            phase = "planning"
            get_format("azure").read(Request(file, source, answer.params, RUN_ID))
    except PipeyardError as error:
        both = f"ours:  {error}\nAzure: {answer.refusal or 'accepted'}"
        return f"agree: refused while {phase}" if answer.refusal else "disagree", both
    ours = dump(expanded.root)
    theirs = answer.expansion and long_form(yaml.load(answer.expansion, yaml.BaseLoader))
    if long_form(plain(expanded.root)) == theirs:
        return "agree: same expansion", ""
    return "disagree", f"ours:\n{ours}Azure:\n{answer.expansion or answer.refusal}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--refusals", action="store_true", help="show both reasons for each one")
    options = parser.parse_args()
    checkout = options.folder.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch)
        shutil.copytree(checkout / REPOSITORIES / "self", source, dirs_exist_ok=True)
        shutil.copytree(checkout / "fixtures/oracle/parameters/templates", source / "e03-params")
        for read in (responses, transcripts):
            counts: Counter[str] = Counter()
            for answer in read(checkout / "research/experiments"):
                outcome, detail = judge(answer, checkout, source)
                counts[outcome] += 1
                if outcome == "disagree" or (options.refusals and detail):
                    print(f"{answer.name}: {outcome}\n{detail}\n")
            total = counts.total()
            agreed = total - counts["disagree"]
            print(f"{read.__name__}: {agreed} of {total} agree ({agreed / total:.1%})")
            for outcome, count in sorted(counts.items()):
                print(f"{count:6} {outcome}")


if __name__ == "__main__":
    main()

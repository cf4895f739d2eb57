"""The Kubernetes clusters that a step names."""

import re
from collections.abc import Iterator, Mapping

from pipeyard.errors import Location
from pipeyard.formats.cloudbuild.limits import Budget

CLUSTER_VARIABLE = "CLOUDSDK_CONTAINER_CLUSTER"
CLUSTER_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")
COMMAND = re.compile(r"container\s+clusters\s+get-credentials\s|gke-deploy\s+(?:run|apply)\s")
COMMAND_END = re.compile(r"[;&|)>]|\s#")
COMMAND_OUTPUT = re.compile(r"\$\([^()]*+\)|`[^`]*+`")
VARIABLE = re.compile(r"\$(?:(\w++)|\{(\w++)\})")
SWITCHES = ("--internal-ip", "--dns-endpoint", "--quiet", "-q", "--log-http", "--help", "-h")


def find(
    program: str, args: list[str], script: str, env: Mapping[str, str], budget: Budget, at: Location
) -> tuple[str, ...]:
    """Names that are known only once the step runs are left out."""
    names = [env.get(CLUSTER_VARIABLE, "")]
    if program == "gke-deploy":
        names.append(_cluster_flag(args))
    for command, words in _commands(script or " ".join(args), budget, at):
        word = _cluster_flag(words) if command.startswith("gke-deploy") else _first_operand(words)
        names.append(_with_variables(word, env))
    return tuple(dict.fromkeys(name for name in names if CLUSTER_NAME.fullmatch(name)))


def _commands(text: str, budget: Budget, at: Location) -> Iterator[tuple[str, list[str]]]:
    if "get-credentials" not in text and "gke-deploy" not in text:
        return
    budget.spend(at, work=len(text))
    for line in text.replace("\\\n", " ").splitlines():
        if line.lstrip().startswith("#"):
            continue
        for command in COMMAND.finditer(line):
            budget.spend(at, work=budget.REFERENCE + len(line))
            rest = COMMAND_OUTPUT.sub("?", line[command.end() :])
            words = COMMAND_END.split(rest, maxsplit=1)[0]
            yield command[0], words.replace('"', "").replace("'", "").split()


def _first_operand(words: list[str]) -> str:
    remaining = iter(words)
    for word in remaining:
        if not word.startswith("-"):
            return word
        if "=" not in word and word not in SWITCHES and not word.startswith("--no-"):
            next(remaining, None)
    return ""


def _cluster_flag(words: list[str]) -> str:
    for word, following in zip(words, [*words[1:], ""], strict=False):
        flag, equals, value = word.partition("=")
        if flag in ("--cluster", "-c"):
            return value if equals else following
    return ""


def _with_variables(word: str, env: Mapping[str, str]) -> str:
    # Cut far above any cluster's length, so that repeating a long variable costs nothing.
    return VARIABLE.sub(lambda use: env.get(use[1] or use[2], "?")[:256], word[:256])

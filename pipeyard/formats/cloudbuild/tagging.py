"""Finds the variables that a build puts in an image's tag, directly or through other variables."""

import re
from collections.abc import Iterable, Iterator, Mapping

from pipeyard.formats.cloudbuild import builtins
from pipeyard.formats.cloudbuild.limits import Budget
from pipeyard.formats.cloudbuild.schema import Build
from pipeyard.formats.yamlfile import Text

VARIABLE = re.compile(r"\$\{?(\w+)")
BRACED = re.compile(r"\$\{(\w++)[^${}]*+(?:\$\{(\w++)[^${}]*+\})?\}")
TAGGED = re.compile(r"(?<![\w./$-])([\w./$-]++(?::\d++/[\w./$-]*+)?):([\w.$-]++)(?![/@])")
ASSIGNMENT = re.compile(r"(?<!\w)(\w++)=((?:\$\([^()\n]*+\)|\S)++)")


def variables_in_tags(build: Build, values: Mapping[str, Text], budget: Budget) -> set[str]:
    pushed = {*build.images, *(build.artifacts.images if build.artifacts else ())}
    found: set[str] = set()
    feeds = {key: set(VARIABLE.findall(value)) for key, value in values.items()}
    for text in {*pushed, *values.values(), *_step_texts(build)}:
        if "$" not in text:
            continue
        budget.spend(text.at, work=len(text) + 5 * text.count("$"))
        for name, tag in TAGGED.findall(_flatten(text)):
            if text in pushed or _could_be_image(name):
                found.update(VARIABLE.findall(tag))
        for variable, value in ASSIGNMENT.findall(text):
            feeds.setdefault(variable, set()).update(VARIABLE.findall(value))
    return _with_sources(found, feeds)


def _step_texts(build: Build) -> Iterator[Text]:
    yield from build.options.env if build.options else ()
    for step in build.steps:
        yield from (step.name, *step.args, *step.env)
        if step.script:
            yield step.script


def _flatten(text: str) -> str:
    """Drop quotes and operators, whose colons and slashes are not a name's: ${A:-${B}} is $A.$B."""
    plain = BRACED.sub(lambda form: "".join(f"${name}." for name in form.groups() if name), text)
    return plain.replace('"', "").replace("'", "")


def _could_be_image(name: str) -> bool:
    """An image that can be pushed has a slash, which `git push origin HEAD:$BRANCH_NAME` lacks."""
    if name.startswith(("//", "refs/")):
        return False
    return "/" in name or any(key not in builtins.NAMES for key in VARIABLE.findall(name))


def _with_sources(variables: Iterable[str], feeds: Mapping[str, set[str]]) -> set[str]:
    found = set(variables)
    unvisited = list(found)
    while unvisited:
        sources = feeds.get(unvisited.pop(), set()) - found
        found |= sources
        unvisited += sources
    return found

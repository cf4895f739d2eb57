"""Image names: which are valid, where a build writes them, and which it pushes."""

import itertools
import re
from collections.abc import Sequence

from pipeyard.errors import InvalidError
from pipeyard.formats.cloudbuild import limits
from pipeyard.formats.cloudbuild.schema import Build
from pipeyard.formats.cloudbuild.substitutions import Substitutions
from pipeyard.formats.yamlfile import Text

# The grammar of https://github.com/distribution/reference
TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
FOLDER = r"[a-z0-9]++(?:(?:\.|__?|-++)[a-z0-9]++)*+"
IMAGE = re.compile(
    rf"(?:(?:[A-Za-z0-9][A-Za-z0-9.-]*+|\[[0-9a-fA-F:]++\])(?::\d++)?/)?{FOLDER}(?:/{FOLDER})*+"
    rf"(?::{TAG.pattern})?(?:@[a-z0-9]++:[0-9a-fA-F]{{32,}})?",
    re.ASCII,
)
NAMING_FLAGS = ("-t", "--tag", "--destination")


def expand_name(text: Text, substitutions: Substitutions) -> str:
    name = substitutions.valid(
        text,
        IMAGE.fullmatch,
        "image name",
        "write [HOST/]PATH[:TAG], with a lower-case path and a tag of letters, digits, _ . and -",
    ).text
    limits.check_length(name, limits.NAME_LENGTH, "this image name", text.at)
    return name


def want_names_in(args: Sequence[Text], substitutions: Substitutions) -> None:
    """Ask for the blank keys that would hand docker or kaniko a name that it refuses."""
    all_are_names = bool(args) and args[0] in ("push", "pull", "tag")
    for previous, arg in itertools.pairwise(args):
        if (previous in NAMING_FLAGS or all_are_names) and not arg.startswith("-"):
            substitutions.want(arg, IMAGE.fullmatch)
    for arg in args:
        flag, _, name = arg.partition("=")
        if flag in NAMING_FLAGS and name:
            substitutions.want(Text.placed(name, arg.at), IMAGE.fullmatch)


def to_push(build: Build, substitutions: Substitutions) -> list[str]:
    listed_again = build.artifacts.images if build.artifacts else []
    names = _expand_list(build.images, substitutions)
    again = _expand_list(listed_again, substitutions)
    is_known = not any("$" in name for name in names + again)
    if names and again and is_known and set(names) != set(again):
        raise InvalidError(
            "'artifacts.images' differs from 'images'; keep one of the two", listed_again[0].at
        )
    return names or again


def _expand_list(texts: list[Text], substitutions: Substitutions) -> list[str]:
    if texts:
        limits.check_count(texts, limits.IMAGES, "images", texts[-1].at)
    return list(dict.fromkeys(expand_name(text, substitutions) for text in texts))

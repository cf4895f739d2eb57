"""What well-known images run, for when steps use the host's programs instead of containers."""

import re
from collections.abc import Sequence

# From the Dockerfiles of https://github.com/GoogleCloudPlatform/cloud-builders
BUILDER = re.compile(r"(?:(?:\w+\.)?gcr\.io|[\w-]+\.pkg\.dev)/cloud-builders/(?:.+/)?([\w-]+)")
BUILDER_PROGRAMS = (
    "bazel curl docker dotnet gcloud git gke-deploy go "
    "gradle gsutil javac kubectl mvn npm wget yarn"
)
BUILDER_ENTRYPOINTS = {name: (name,) for name in BUILDER_PROGRAMS.split()} | {
    "twine": ("python3", "-m", "twine"),
    "gcloud-slim": ("gcloud",),
}

LIBRARY = re.compile(r"(?:(?:index\.)?docker\.io/|mirror\.gcr\.io/)?(?:library/)?([\w-]+)")
PLAIN_IMAGES = (
    "almalinux alpine amazonlinux bash buildpack-deps busybox centos debian eclipse-temurin fedora "
    "gcc golang gradle maven node openjdk perl php python rockylinux ruby rust ubuntu"
)
# Their entrypoint runs its arguments, but hands any that start with a flag to this program.
TAKE_FLAGS = ("bash", "node", "php")
CLOUD_SDK = ("/cloud-sdk", "/google-cloud-cli")


def repository(image: str) -> str:
    """An image's name without its tag and digest."""
    folder, slash, last = image.partition("@")[0].rpartition("/")
    return folder + slash + last.partition(":")[0]


def host_entrypoint(image: str, args: Sequence[str]) -> tuple[str, ...] | None:
    name = repository(image)
    if builder := BUILDER.fullmatch(name):
        return BUILDER_ENTRYPOINTS.get(builder[1])
    if name.endswith("/helm"):
        return ("helm",)
    if name.endswith(CLOUD_SDK):
        return ()
    library = LIBRARY.fullmatch(name)
    if not library or library[1] not in PLAIN_IMAGES.split():
        return None
    return (library[1],) if library[1] in TAKE_FLAGS and args and args[0][:1] == "-" else ()


def program(image: str, entrypoint: str | None) -> str:
    """The likely name of what gets a step's args: builders are named after their program."""
    return (entrypoint or repository(image)).rpartition("/")[2]

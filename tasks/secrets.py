"""Where secrets come from, and what of the worker's own environment a step never gets."""

import os
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

from pipeyard.errors import JobFailedError
from pipeyard.settings import PREFIX, Settings

SECRET_PREFIX = f"{PREFIX}SECRET_"


def find_secret(settings: Settings, name: str) -> str | None:
    if (value := os.environ.get(SECRET_PREFIX + name)) is not None:
        return value
    if (value := os.environ.get(SECRET_PREFIX + name.upper())) is not None:
        return value
    if not settings.secrets_dir or os.sep in name:
        return None
    try:
        text = Path(settings.secrets_dir, name).read_bytes().decode("utf-8-sig", "surrogateescape")
    except FileNotFoundError:
        return None
    except OSError as error:
        raise JobFailedError(f"cannot read the secret {name}: {error.strerror}") from None
    # An editor ends a password with a newline that is not part of it. A key file needs its own.
    return text if "\n" in text.rstrip("\r\n") else text.rstrip("\r\n")


def describe_missing(settings: Settings, name: str) -> str:
    folder = settings.secrets_dir or f"a folder that {PREFIX}SECRETS_DIR names"
    return (
        f"the secret {name} is not set; set {SECRET_PREFIX}{name}, or put a file {name} in {folder}"
    )


def own_credentials(settings: Settings) -> list[str]:
    """Values to mask in every log, whoever prints them."""
    names = [f"{PREFIX}TOKEN", *settings.credentials.env]
    values = [os.environ.get(name, "") for name in names]
    return [*values, unquote(urlsplit(settings.redis_url or "").password or "")]


def inheritable(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if not name.startswith(PREFIX)}

"""Riding out an outage of Redis or of the record."""

import logging
import math
import time
from collections.abc import Callable
from typing import TypeVar

from pipeyard.errors import UnavailableError

T = TypeVar("T")
RETRY_SECONDS = 0.25

logger = logging.getLogger(__name__)


def patiently(action: Callable[[], T], seconds: float = math.inf) -> T:
    """Repeat an action until it gets through, or fails for that long."""
    deadline = None
    while True:
        try:
            return action()
        except UnavailableError as error:
            if deadline is None:
                deadline = time.monotonic() + seconds
                logger.warning("%s; trying again", error)
            if time.monotonic() > deadline:
                raise
            time.sleep(RETRY_SECONDS)

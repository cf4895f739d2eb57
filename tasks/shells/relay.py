"""Something running under the engine. A thread passes its output on, because the stream blocks."""

import contextlib
import threading
from collections.abc import Callable
from typing import Any

from docker.errors import APIError


class Relay:
    def __init__(
        self,
        output: Any,
        write: Callable[[bytes], None],
        exit_code: Callable[[], int],
        signal: Callable[[str], object],
    ) -> None:
        self._output, self._write, self._exit_code, self._signal = output, write, exit_code, signal
        self._outcome: int | Exception | None = None
        self._thread = threading.Thread(target=self._pass_on, daemon=True)
        self._thread.start()

    def wait(self, seconds: float) -> int | None:
        self._thread.join(seconds)
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome

    def terminate(self) -> None:
        with contextlib.suppress(APIError):  # It has just ended by itself.
            self._signal("TERM")

    def is_gone(self) -> bool:
        return not self._thread.is_alive()

    def kill(self) -> None:
        with contextlib.suppress(APIError):
            self._signal("KILL")

    def _pass_on(self) -> None:
        try:
            for data in self._output:
                self._write(data)
            self._outcome = self._exit_code()
        except Exception as error:
            self._outcome = error
        finally:
            with contextlib.suppress(Exception):
                self._output.close()

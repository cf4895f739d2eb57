import time


def wait_for(condition, seconds=60):
    """Return the condition's first true value. The limit only stops a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.03)
    return value

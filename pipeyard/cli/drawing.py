"""Draws a graph down the page, a job to a row, as `git log --graph` draws commits."""

from collections.abc import Iterator, Mapping, Sequence

# A wider picture is harder to read than the list of needs beside it.
MOST_LANES = 16


def draw(needs: Mapping[str, Sequence[str]]) -> list[tuple[str, str]]:
    """A picture and a job for each row. A lane runs from a job down to the last that needs it."""
    order = list(_needs_first(needs))
    last_use = {need: job for job in order for need in needs[job]}
    lanes: list[str | None] = []
    rows = []
    for job in order:
        joined = [index for index, lane in enumerate(lanes) if lane in needs[job]]
        ending = [index for index in joined if last_use[str(lanes[index])] == job]
        if not ending and None not in lanes:
            lanes.append(None)
        if len(lanes) > MOST_LANES:
            return [("", job) for job in order]
        own = ending[0] if ending else lanes.index(None)
        rows.append((_row(lanes, own, joined, ending), job))
        for index in ending:
            lanes[index] = None
        lanes[own] = job if job in last_use else None
    return rows


def _row(lanes: list[str | None], own: int, joined: list[int], ending: list[int]) -> str:
    left, right = min([own, *joined]), max([own, *joined])
    cells = []
    for index, lane in enumerate(lanes):
        side = 0 if index == left else 2 if index == right else 1
        if index == own:
            cell = "●"
        elif index in joined:
            cell = ("╰┴╯" if index in ending else "├┼┤")[side]
        else:
            cell = "│" if lane else "─" if left < index < right else " "
        cells.append(cell + ("─" if left <= index < right else " "))
    return "".join(cells).rstrip()


def _needs_first(needs: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """The file's order, except that a job comes after its needs."""
    done: set[str] = set()
    for first in needs:
        path = [(first, iter(needs[first]))]
        while path:
            job, remaining = path[-1]
            if (need := next((need for need in remaining if need not in done), None)) is not None:
                path.append((need, iter(needs[need])))
                continue
            path.pop()
            if job not in done:
                done.add(job)
                yield job

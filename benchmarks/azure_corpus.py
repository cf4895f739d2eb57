"""Plans public Azure pipelines, and counts those that need nothing unsupported.

python benchmarks/azure_corpus.py TABLE FOLDER

TABLE has the columns repo, commit, path and needs_other_repo, and FOLDER/OWNER/REPO is each
repository at that commit. FOLDER/params.json maps a glob of OWNER/REPO/PATH to its -p values.
Nothing is run.
"""

import argparse
import csv
import json
import re
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

from pipeyard.errors import PipeyardError
from pipeyard.runs.reading import obstacles, read_plan

RUN_ID = "00000000-0000-0000-0000-000000000000"


def unsupported(file: Path, source: Path, params: dict[str, str]) -> set[str]:
    """What makes `check` exit 3."""
    plan = read_plan(file, RUN_ID, params=params, source=source, format_name="azure")
    if plan.missing:
        raise PipeyardError(f"no value for {[missing.name for missing in plan.missing]}")
    return {
        each.message.partition(" is not supported")[0]
        for each in obstacles(plan)
        if each.kind == "unsupported"
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--roots", action="store_true", help="show what each root lacks")
    options = parser.parse_args()
    given = json.loads((options.folder / "params.json").read_text())
    rows = csv.DictReader(options.table.read_text().splitlines(), delimiter="\t")
    roots = [row for row in rows if row["needs_other_repo"] == "no"]
    planned = []
    for root in roots:
        name, params = f"{root['repo']}/{root['path']}", {}
        for glob, values in given.items():
            params |= values if fnmatchcase(name, glob) else {}
        try:
            planned.append(
                unsupported(options.folder / name, options.folder / root["repo"], params)
            )
        except PipeyardError as error:
            print(f"refused: {name}: {error}")
            continue
        if options.roots and planned[-1]:
            print(f"{name}: {'; '.join(sorted(planned[-1]))}")
    for what, count in Counter(each for lacks in planned for each in lacks).most_common():
        print(f"{count:6} {what}")
    shares = {
        "expand and plan": len(planned),
        "name only tasks that Pipeyard has": sum(
            not any(re.match(r"the task \S+@", each) for each in lacks) for lacks in planned
        ),
        "need nothing unsupported, so that `check` exits 0": planned.count(set()),
    }
    for what, count in shares.items():
        print(f"{count} of {len(roots)} ({count / len(roots):.1%}) {what}")


if __name__ == "__main__":
    main()

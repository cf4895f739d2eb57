import os

from support import load
from support.servers import in_one_trip, lasting_keys
from support.waiting import wait_for

RUNS = int(os.environ.get("FOOTPRINT_RUNS", 100))


def seventeen_jobs(number):
    jobs = {"guard": {}} | {f"build{n}": {} for n in range(4)}
    jobs |= {f"push{n}": {"needs": f"build{n}"} for n in range(4)}
    jobs["step0"] = {"needs": ["guard", *(f"push{n}" for n in range(4))]}
    jobs |= {f"step{n}": {"needs": f"step{n - 1}"} for n in range(1, 8)}
    script = {"workspace": "w", "run": "echo log; echo a=b >> $PIPEYARD_OUTPUT"}
    return {
        "concurrency": {"key": f"k{number}"},
        "jobs": {name: job | script for name, job in jobs.items()},
    }


def test_a_finished_run_leaves_under_a_kilobyte_in_redis(fleet, user):
    fleet.worker("one", "default", "--slots", 4)
    engine, client = fleet.engine(), fleet.redis.client()

    def memory_after(runs):
        for number in range(runs):
            load.submit(engine, user.project, seventeen_jobs(number))
            wait_for(lambda: load.open_runs(engine) < 30)
        wait_for(lambda: not load.open_runs(engine) and not lasting_keys(client))
        keys = client.keys()
        # In place of waiting five minutes for them.
        expiring = [
            key
            for key, left in zip(keys, in_one_trip(client, "ttl", keys), strict=True)
            if left > 0
        ]
        in_one_trip(client, "del", expiring)
        in_keys = sum(client.memory_usage(key, samples=0) or 0 for key in keys)
        return in_keys, client.info()["used_memory"]

    before, after = memory_after(30), memory_after(RUNS)
    in_keys, in_all = ((after[index] - before[index]) / RUNS for index in (0, 1))
    print(f"bytes a run: {in_keys:.1f} in keys, {in_all:.1f} in all")
    assert in_keys < 10
    assert [run["status"] for run in user.json("runs", "-n", 0)] == ["succeeded"] * (30 + RUNS)

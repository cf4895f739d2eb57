import random

import pytest
import redis

from pipeyard.settings import Settings
from pipeyard.store.embedded import EmbeddedStore
from support import graphs
from support.servers import lasting_keys
from support.waiting import wait_for


@pytest.mark.parametrize("seed", range(8))
def test_each_job_runs_once_after_its_needs_and_waits_for_nothing_else(
    user_of_each_store, seed, monkeypatch
):
    user, chance = user_of_each_store, random.Random(seed)
    jobs = graphs.random_jobs(chance, chance.randint(15, 45))
    expected, ancestors = graphs.expected_statuses(jobs), graphs.ancestors(jobs)
    ran = [name for name in jobs if expected[name] != "skipped"]
    # One job holds on until all that does not need it has run. A false wait would hang the run.
    gate = chance.choice(ran[: len(ran) // 2 + 1])
    independent = [name for name in ran if name != gate and gate not in ancestors[name]]
    hold = "".join(f"until [ -e {name}.done ]; do sleep 0.02; done\n" for name in independent)

    def script(name):
        return (
            f"echo start {name} >> order\n{hold * (name == gate)}"
            f"echo end {name} >> order; : > {name}.done"
        )

    monkeypatch.setenv("PATH", user.env["PATH"])
    store = EmbeddedStore(Settings(home=str(user.home)))
    store.join(start=True)
    failed = any(expected[name] == "failed" and not jobs[name]["allow-failure"] for name in jobs)
    run = user.run(graphs.as_pipeline(jobs, script), "--slots", 3, status=int(failed))

    assert run.statuses == expected
    order = user.read("order").splitlines()
    assert sorted(order) == sorted(f"{edge} {name}" for name in ran for edge in ("start", "end"))
    for name in ran:
        for need in ancestors[name].intersection(ran):
            assert order.index(f"end {need}") < order.index(f"start {name}")
    with redis.Redis.from_url(store.url, protocol=2) as client:
        assert lasting_keys(client) == set()
        assert client.hlen("pipeyard:workers") == 0
    assert user.processes() == []
    store.leave()
    wait_for(lambda: not store.folder.exists())

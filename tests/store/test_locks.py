import pytest

from pipeyard.pipeline.model import Job, Lock, guard


def locked(name, *locks, **fields):
    return Job(
        id=name,
        locks=tuple(Lock(lock) if isinstance(lock, str) else lock for lock in locks),
        **fields,
    )


def test_a_lock_admits_its_capacity_first_come_first_served(bench):
    runs = [bench.submit(locked("a", Lock("rig", 2))) for _ in range(4)]
    assert [bench.statuses(run)["a"] for run in runs] == ["queued", "queued", "waiting", "waiting"]
    assert bench.reason(runs[3], "a").endswith(", job a, with 1 ahead")
    bench.work(runs[1], "a")
    assert [bench.statuses(run)["a"] for run in runs[2:]] == ["queued", "waiting"]


def test_locks_are_taken_all_or_none_and_a_newcomer_does_not_overtake(bench):
    first = bench.submit(locked("a", "x"))
    both = bench.submit(locked("a", "x", "y"))
    newcomer = bench.submit(locked("a", "y"))
    assert {lock.name: len(lock.holders) for lock in bench.store.survey().locks} == {"x": 1, "y": 0}
    assert bench.reason(both, "a") == f"waiting for lock x, held by run {first[:8]}, job a"
    bench.store.cancel(both, "", False)
    assert bench.statuses(newcomer) == {"a": "queued"}


def test_a_run_that_holds_a_lock_is_not_stuck_behind_one_that_waits_for_it(bench):
    holder = bench.submit(Job(id="a"), locked("b", "y", needs=("a",)), locks=(Lock("x"),))
    waiter = bench.submit(Job(id="a"), locks=(Lock("x"), Lock("y")))
    assert bench.work(holder, "a") == ["b"]
    bench.work(holder, "b")
    assert bench.statuses(waiter) == {"a": "queued"}


def test_a_deadlock_between_runs_fails_the_younger_one_and_no_bystander(bench):
    older, younger = (
        bench.submit(Job(id="a"), locked("b", wanted, needs=("a",)), locks=(Lock(held),))
        for held, wanted in ("xy", "yx")
    )
    bystander = bench.submit(locked("b", "x"), locks=(Lock("z"),))
    bench.work(older, "a")
    bench.store.break_deadlocks()
    assert bench.statuses(older)["b"] == "waiting"
    bench.work(younger, "a")
    bench.store.break_deadlocks()
    assert f"a deadlock: it waits for lock x, and run {older[:8]}" in bench.reason(younger, "b")
    assert [bench.statuses(run)["b"] for run in (older, bystander)] == ["queued", "waiting"]


@pytest.mark.parametrize(
    ("policy", "statuses", "displacers"),
    [
        ("queue", ["running", "waiting", "waiting"], [None, None, None]),
        ("skip-new", ["running", "cancelled", "cancelled"], [None, 0, 0]),
        ("keep-latest", ["running", "cancelled", "waiting"], [None, 2, None]),
        ("cancel-old", ["running", "cancelled", "waiting"], [None, 2, None]),
    ],
)
def test_each_guard_policy_names_the_run_that_displaced_another(
    bench, policy, statuses, displacers
):
    runs = [bench.submit(Job(id="a"), locks=(guard("key", policy),))]
    lease = bench.claim(runs[0], "a")
    runs += [bench.submit(Job(id="a"), locks=(guard("key", policy),)) for _ in range(2)]
    assert [bench.status(run) for run in runs] == statuses
    assert [bench.read(run).run.displaced_by for run in runs] == [
        None if index is None else runs[index] for index in displacers
    ]
    assert bool(bench.store.renew(lease, None).stop) == (policy == "cancel-old")


class TestALostAttemptsLocks:
    @pytest.fixture(autouse=True)
    def lost(self, bench):
        cleanup = locked("cleanup", "own", needs=("a",), when="always")
        run = bench.submit(locked("a", "own"), cleanup, locks=(Lock("run-long"),))
        self.lease = bench.claim(run, "a")
        bench.expire_lease(self.lease)
        bench.work(run, "cleanup")
        bench.close(run)
        self.others = [bench.submit(locked("a", name)) for name in ("own", "run-long")]
        bench.sweep()
        assert "`pipeyard unlock own` frees it" in bench.reason(self.others[0], "a")
        assert [bench.statuses(other)["a"] for other in self.others] == ["waiting"] * 2
        yield
        assert [bench.statuses(other)["a"] for other in self.others] == ["queued"] * 2

    def test_are_freed_when_its_worker_reports_the_processes_stopped(self, bench):
        assert bench.finish(self.lease, "lost") == ["a", "a"]

    def test_are_freed_when_its_worker_has_restarted(self, bench):
        assert len(bench.join("w", "default", life="2").ready) == 2

    def test_are_freed_after_the_time_limit(self, bench):
        assert len(bench.sweep(lost_worker_seconds=0.001).ready) == 2

    def test_are_freed_by_unlock(self, bench):
        assert [bench.store.unlock(name).freed for name in ("own", "run-long")] == [1, 1]

import pytest
from celery import Celery

from pipeyard import formats
from pipeyard.pipeline import ids
from pipeyard.pipeline.model import Job, Scope, Status
from pipeyard.pipeline.protocols import Decision, Format, Placement
from support.servers import lasting_keys


def test_a_job_is_claimed_once_after_its_needs_and_a_claim_can_be_repeated(bench):
    run = bench.submit(Job(id="a"), Job(id="b", needs=("a",)))
    assert bench.claim(run, "b") is None
    lease = bench.claim(run, "a", token="first")
    assert bench.claim(run, "a", token="second") is None
    assert bench.claim(run, "a", token="first") == lease
    assert bench.finish(lease) == ["b"]
    assert bench.claim(run, "a", token="first") is None
    assert bench.read(run).progress.jobs["a"].attempts == 1


def test_an_outdated_attempt_can_neither_renew_nor_report(bench):
    run = bench.submit(Job(id="a"), Job(id="b", needs=("a",)))
    lease = bench.claim(run, "a")
    bench.expire_lease(lease)
    assert bench.store.renew(lease, 60).refused
    assert bench.finish(lease) == []
    assert bench.statuses(run) == {"a": "lost", "b": "skipped"}


def test_after_an_outage_workers_get_time_to_report(bench):
    run = bench.submit(Job(id="a"))
    lease = bench.claim(run, "a")
    bench.store.renew(lease, 0.001)
    bench.sweep()
    bench.sweep()
    assert bench.statuses(run) == {"a": "running"}


def test_a_lost_attempts_log_tail_reaches_the_record(bench):
    run = bench.submit(Job(id="a"))
    lease = bench.claim(run, "a")
    bench.engine.record.run(run).write_log("a", 1, 0, b"stored ")
    bench.store.renew(lease, None, tail=(7, b"tail \xff"))
    assert b"".join(bench.read(run).log("a", 1, 3)) == b"red tail \xff"
    bench.expire_lease(lease)
    bench.close(run)
    assert b"".join(bench.engine.record.run(run).log("a", 1)) == b"stored tail \xff"


def test_a_back_off_holds_no_slot_and_doubles(bench):
    run = bench.submit(Job(id="a", retries=2))
    for delay in (1, 2):
        assert bench.work(run, "a", "failed", reason="boom") == []
        assert bench.reason(run, "a") == f"boom; trying again in {delay}s"
        assert bench.claim(run, "a") is None
        bench.redis.zadd("pipeyard:timers", {f"back-off\t{run}\ta": 0})
        assert [entry.job for entry in bench.sweep().ready] == ["a"]
    bench.work(run, "a", "failed")
    assert bench.status(run) == "failed"


def test_a_scope_is_needed_as_one_edge_and_a_skipped_one_runs_nothing(bench):
    run = bench.submit(
        Scope(id="first"),
        Job(id="a", parent="first"),
        Job(id="b", parent="first"),
        Scope(id="second", needs=("first",)),
        Job(id="inner", parent="second", when="always"),
        Scope(id="last", needs=("second",), when="always"),
        Job(id="cleanup", parent="last"),
    )
    assert bench.work(run, "a", "failed") == []
    assert bench.work(run, "b") == ["cleanup"]
    bench.work(run, "cleanup")
    assert (bench.statuses(run)["inner"], bench.status(run)) == ("skipped", "failed")


def test_cleanup_waits_until_what_was_cancelled_has_stopped(bench):
    run = bench.submit(
        Job(id="a"), Job(id="b", needs=("a",)), Job(id="c", needs=("b",), when="always")
    )
    lease = bench.claim(run, "a")
    assert bench.store.cancel(run, "why", False).ready == ()
    assert bench.store.renew(lease, None).stop.reason == "why"
    assert bench.finish(lease, "cancelled") == ["c"]
    assert bench.store.renew(bench.claim(run, "c"), None).stop is None


def test_a_long_line_of_skips_is_settled_in_one_go(bench):
    run = bench.submit(*(Job(id=f"j{n}", needs=(f"j{n - 1}",) * bool(n)) for n in range(3000)))
    bench.work(run, "j0", "failed")
    assert (bench.status(run), bench.statuses(run)["j2999"]) == ("failed", "skipped")


def test_extending_a_running_plan_can_be_repeated(bench):
    run = bench.submit(Job(id="a"), Job(id="script"))
    bench.work(run, "a")
    added = [Job(id="b", needs=("a",)), Job(id="c", needs=("b",))]
    assert [entry.job for entry in bench.store.extend(run, added).ready] == ["b"]
    assert bench.store.extend(run, added).ready == ()
    bench.work(run, "script")
    assert bench.work(run, "b") == ["c"]
    bench.work(run, "c")
    assert list(bench.statuses(run).values()) == [bench.status(run)] * 4


class Conditional(Format):
    def decide(self, plan, item, facts):
        if facts.cancelled and item.id != "stubborn":
            return Decision(Status.CANCELLED)
        return Decision(placement=Placement(facts.outputs["a"]["queue"], {}, None))


def test_a_format_places_its_jobs_and_is_asked_again_on_cancel(bench, monkeypatch):
    monkeypatch.setitem(formats.FORMATS, "conditional", f"{__name__}:Conditional")
    asked = [Job(id=name, needs=("a",), when="ask") for name in ("meek", "stubborn")]
    run = bench.submit(Job(id="a"), *asked, format="conditional")
    bench.join("g", "gpu")
    assert sorted(bench.work(run, "a", outputs={"queue": "gpu"})) == ["meek", "stubborn"]
    leases = [bench.claim(run, job.id, "g") for job in asked]
    bench.engine.ready_after(bench.store.cancel(run, "why", False))
    assert [bool(bench.store.renew(lease, None).stop) for lease in leases] == [True, False]


def test_a_submit_that_was_cut_short_and_a_build_that_never_starts_both_end(bench):
    unstarted = bench.submit(Job(id="a"), queue_timeout=0.001)
    cut_short = ids.new_run_id()
    bench.engine.create(cut_short, bench.read(unstarted).header.plan)
    bench.redis.zadd("pipeyard:timers", {f"submit\t{cut_short}\t": 0})
    bench.sweep()
    assert (bench.status(unstarted), bench.status(cut_short)) == ("timed_out", "lost")


def test_the_result_backend_tells_every_jobs_status_and_then_forgets(bench, store_url):
    jobs = Job(id="good"), Job(id="bad"), Job(id="skipped", needs=("bad",))
    run = bench.submit(*jobs)
    bench.work(run, "good")
    bench.work(run, "bad", "failed", reason="exited with 3")
    bench.close(run)
    with Celery(backend=store_url.replace("unix:", "redis+socket:"), set_as_current=False) as app:
        results = [app.AsyncResult(ids.result_id(run, job.id)) for job in jobs]
        assert [result.state for result in results] == ["SUCCESS", "FAILURE", "REVOKED"]
        with pytest.raises(RuntimeError, match="failed: exited with 3"):
            results[1].get()
    assert lasting_keys(bench.redis) == set()

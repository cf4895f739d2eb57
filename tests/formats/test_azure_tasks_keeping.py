"""The tasks that keep things: artifacts, caches, test results and coverage."""

import os

import pytest
from formats.test_azure_tasks import Job

from pipeyard.errors import JobFailedError
from pipeyard.pipeline import model


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


def test_a_pipeline_artifact_is_named_for_its_job_and_leaves_out_git(job):
    job.write("a", ".git/HEAD", ".gitignore")
    job.step("PublishPipelineArtifact@1", targetPath=".")
    assert job.published("Build.Linuxx64") == [".gitignore", "a"]


def test_artifactignore_can_bring_files_back_from_ignored_folders(job):
    job.write("d/e/a.exe", "d/e/a.obj", "b")
    job.write(".artifactignore", text="**/*\n!*.exe")
    job.step("PublishPipelineArtifact@1", path=".", artifact="app")
    assert job.published("app") == ["d/e/a.exe"]


def test_an_artifact_holds_what_its_links_lead_to(job):
    job.write("real", "d/a")
    (job.sources / "d/link").symlink_to("../real")
    job.step("PublishPipelineArtifact@0", targetPath="d")
    (job.sources / "real").unlink()
    job.step("DownloadPipelineArtifact@0", targetPath="out")
    assert (job.sources / "out/link").read_text() == "real"


@pytest.mark.parametrize(
    ("reference", "inputs", "expected"),
    [
        ("DownloadPipelineArtifact@2", {}, "one/a one/d/b two/a"),
        ("DownloadPipelineArtifact@2", {"patterns": "*/a\n!two/**"}, "one/a"),
        ("DownloadPipelineArtifact@2", {"artifact": "one"}, "a d/b"),
        ("DownloadPipelineArtifact@2", {"artifact": "one", "patterns": "*/*"}, "d/b"),
        ("DownloadPipelineArtifact@2", {"artifact": "one", "patterns": "one/a"}, "a"),
        ("DownloadPipelineArtifact@1", {"itemPattern": "a"}, "one/a two/a"),
        ("DownloadBuildArtifacts@0", {"artifactName": "two"}, "two/a"),
        (
            "DownloadBuildArtifacts@1",
            {"downloadType": "specific", "itemPattern": "*/d/*"},
            "one/d/b",
        ),
    ],
)
def test_each_download_task_lays_files_out_its_own_way(job, reference, inputs, expected):
    job.write("in/a", "in/d/b")
    job.step("PublishPipelineArtifact@1", path="in", artifact="one")
    job.step("PublishBuildArtifacts@1", PathtoPublish="in/a", ArtifactName="two")
    job.step(reference, downloadPath="out", **inputs)
    assert job.listing("out") == expected.split()


def test_an_artifact_stored_as_a_tar_is_extracted(job):
    job.write("in/d/a")
    job.step("PublishBuildArtifacts@1", PathtoPublish="in", StoreAsTar=True)
    job.step("DownloadBuildArtifacts@0", artifactName="drop", extractTars=True)
    assert job.listing("../a") == ["extracted_tars/drop/d/a"]


@pytest.mark.parametrize(
    ("reference", "inputs", "message"),
    [
        ("PublishPipelineArtifact@1", {"path": "gone"}, "no file or folder .*gone"),
        ("PublishPipelineArtifact@1", {"artifact": "../x"}, "cannot name an artifact"),
        ("DownloadPipelineArtifact@2", {"artifact": "gone"}, "no artifact named 'gone'"),
        ("Cache@2", {"key": "v1.2", "path": "c"}, "no file matches v1.2"),
        ("PublishTestResults@2", {"failTaskOnMissingResultsFile": True}, "no test results match"),
    ],
)
def test_what_is_missing_or_wrong_is_named(job, reference, inputs, message):
    with pytest.raises(JobFailedError, match=message):
        job.step(reference, **inputs)


def cached(job, branch, key, then="", **inputs):
    """One job on a branch. Gives the kind of hit and what was restored."""
    job.variables["build.sourcebranch"] = f"refs/heads/{branch}"
    file = job.sources / "c/file"
    file.unlink(missing_ok=True)
    job.step("Cache@2", key=key, path="c", cacheHitVar="hit", **inputs)
    found = file.read_text() if file.exists() else None
    job.write("c/file", text=then)
    job.finish()
    return job.variable("hit"), found


def test_a_cache_is_saved_once_and_follows_the_files_in_its_key(job):
    key = 'npm | "1.0" | **/*.lock, !skip/**'
    job.write("d/a.lock", "skip/b.lock")
    assert cached(job, "main", key, "first") == ("false", None)
    job.write("skip/b.lock", text="changed")
    assert cached(job, "main", key, "second") == ("true", "first")
    assert cached(job, "main", key) == ("true", "first")
    job.write("d/a.lock", text="changed")
    assert cached(job, "main", key) == ("false", None)


def test_a_restore_key_takes_the_newest_cache_that_starts_with_its_segments(job):
    cached(job, "main", "npm | a", "old")
    cached(job, "main", "npm | b", "new")
    cached(job, "main", "npmx | c", "other")
    assert cached(job, "main", "npm | d", restoreKeys="none\nnpm") == ("inexact", "new")


def test_a_branch_reads_the_caches_of_main_and_no_one_reads_its_own(job):
    cached(job, "main", "shared", "main's")
    cached(job, "topic", "own", "topic's")
    assert cached(job, "topic", "shared") == ("true", "main's")
    assert cached(job, "topic", "own") == ("true", "topic's")
    assert cached(job, "other", "own") == cached(job, "main", "own") == ("false", None)


def test_a_cache_is_touched_when_used_and_removed_when_damaged(job):
    cached(job, "main", "key", "x")
    [file] = job.caches.rglob("*.*")
    os.utime(file, (1, 1))
    cached(job, "main", "key")
    assert file.stat().st_mtime > 1
    file.write_bytes(file.read_bytes()[:30])
    with pytest.raises(JobFailedError, match="damaged"):
        cached(job, "main", "key")
    assert cached(job, "main", "key") == ("false", None)


REPORTS = {
    "JUnit": """<testsuites><testsuite><testcase name="p"/><testcase name="s"><skipped/></testcase>
        <testcase classname="c" name="f"><error message="no">trace</error></testcase>
        </testsuite></testsuites>""",
    "NUnit": """<test-run><test-case result="Passed"/><test-case result="Ignored"/>
        <test-case name="f" fullname="c.f" result="Failed"><failure><message>no</message></failure>
        </test-case></test-run>""",
    "VSTest": """<TestRun xmlns="urn:x"><UnitTestResult outcome="Passed"/>
        <UnitTestResult outcome="NotExecuted"/><UnitTestResult testName="c.f" outcome="Failed">
        <Output><ErrorInfo><Message>no</Message></ErrorInfo></Output></UnitTestResult></TestRun>""",
    "xUnit": """<assembly><test result="Pass"/><test result="Skip"/>
        <test name="c.f" result="Fail"><failure><message>no</message></failure></test>
        </assembly>""",
    "CTest": """<Site><TestList><Test>c.f</Test></TestList><Test Status="passed"/>
        <Test Status="notrun"/><Test Status="failed"><Name>c.f</Name><Value>no</Value></Test>
        </Site>""",
}


@pytest.mark.parametrize("kind", REPORTS)
def test_results_are_counted_and_kept(job, kind):
    job.write("d/TEST-a.xml", text=REPORTS[kind])
    job.step("PublishTestResults@2", testResultsFormat=kind)
    failures = (model.FailedTest("c.f", "no"),)
    assert job.tests == [model.Tests(passed=1, failed=1, skipped=1, failures=failures)]
    assert job.published("TestResults-Build.Linuxx64") == ["TEST-a.xml"]


def test_failed_tests_fail_the_step_when_asked_and_only_a_few_are_listed(job):
    case = f"<testcase name='t'><failure>{'long ' * 9000}</failure></testcase>"
    job.write("TEST-a.xml", text=f"<testsuite>{case * 50}</testsuite>")
    with pytest.raises(JobFailedError, match="50 of the tests failed"):
        job.step("PublishTestResults@2", failTaskOnFailedTests=True)
    assert [len(failure.message) for failure in job.tests[0].failures] == [300] * 20


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        pytest.param("", "no element found", id="empty"),
        pytest.param('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "DTD", id="entities"),
        pytest.param("<a>" * 1000, "nested too deeply", id="deep"),
        pytest.param('<?xml version="1.0" encoding="none"?><a/>', "encoding", id="encoding"),
    ],
)
def test_an_unreadable_report_is_named_and_the_others_still_count(job, text, reason):
    job.write("TEST-a.xml", text=text)
    job.write("TEST-b.xml", text=REPORTS["JUnit"])
    assert reason in job.step("PublishTestResults@2")
    assert job.tests[0].passed == 1
    with pytest.raises(JobFailedError, match=reason):
        job.step("PublishTestResults@2", failTaskOnFailureToPublishResults=True)


@pytest.mark.parametrize(
    "text",
    [
        '<coverage line-rate="0.5" lines-covered="1" lines-valid="2"/>',
        """<coverage line-rate="0.5"><packages><package><classes><class><lines><line hits="3"/>
        <line hits="0"/></lines></class></classes></package></packages></coverage>""",
        """<!DOCTYPE report PUBLIC "-//JACOCO//DTD Report 1.1//EN" "report.dtd"><report>
        <package><counter type="LINE" missed="0" covered="1"/></package>
        <counter type="LINE" missed="1" covered="1"/></report>""",
    ],
)
def test_line_coverage_is_logged_and_its_files_are_kept(job, text):
    job.write("c.xml", "html/index.html", text=text)
    log = job.step(
        "PublishCodeCoverageResults@1", summaryFileLocation="*.xml", reportDirectory="html"
    )
    assert "Line coverage: 50.0% (1 of 2)" in log
    assert job.published("CodeCoverage-Build.Linuxx64") == ["c.xml", "html/index.html"]


def test_empty_coverage_fails_the_step_when_asked(job):
    job.write("c.xml", text="<report/>")
    with pytest.raises(JobFailedError, match="empty"):
        job.step(
            "PublishCodeCoverageResults@2", summaryFileLocation="c.xml", failIfCoverageEmpty=True
        )

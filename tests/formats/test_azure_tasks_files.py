"""Match patterns, and the tasks that copy, delete, archive and extract."""

import io
import os
import tarfile
import zipfile

import pytest
from formats.test_azure_tasks import Job

from pipeyard.errors import JobFailedError
from pipeyard.formats.azure.tasks.patterns import Patterns


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


@pytest.mark.parametrize(
    ("lines", "matching", "others"),
    [
        ("*.txt", "a.txt .b.txt", "d/a.txt a.TXT"),
        ("**/*.txt", "a.txt d/e/a.txt .d/a.txt", "a.txt/b"),
        ("d/**", "d/a d/e/a", "d e/a"),
        ("** !*.log keep.log", "a keep.log d/b.log", "b.log"),
        ("!!a #b", "a", "#b"),
        ("a?[0-9][!x][^y]", "ab1yx", "ab1xx ab1yy a/1yx"),
        ("[[]a] \\*", "[a] *", "a"),
        ("*.?(tgz|zip)", "a.zip a.", "a.zipzip"),
        ("+(a|b).@(c|h) x*(y)", "ab.c x xyy", ".c a.ch"),
        ("!!./!(a|b).c", "ab.c z.c", "a.c b.c"),
        ("{a,b}", "{a,b}", "a"),
        ("d/../e/./f", "e/f", "d/e/f"),
        ("**/" * 40 + "b", "a/" * 60 + "b", "a/" * 60 + "c"),
    ],
)
def test_patterns_match_as_on_azure(lines, matching, others):
    paths = [*matching.split(), *others.split()]
    assert list(filter(Patterns(lines.split()).match, paths)) == matching.split()


def test_a_broken_pattern_is_named():
    with pytest.raises(JobFailedError, match=r"'@\(a' is not a valid pattern"):
        Patterns(["@(a"])


def test_a_search_follows_links_but_not_in_circles(job):
    job.write("real/a", "in/b")
    (job.sources / "in/link").symlink_to("../real")
    (job.sources / "in/loop").symlink_to(".")
    job.step("CopyFiles@2", Contents=f"{job.sources}/in/**", TargetFolder="out")
    assert job.listing("out") == ["in/b", "in/link/a"]


def test_copying_keeps_existing_files_unless_told_otherwise(job):
    job.write("in/d/a", "in/b.log", "out/a", "out/old")
    copy = {"SourceFolder": "in", "TargetFolder": "out", "flattenFolders": True}
    assert "exists already" in job.step("CopyFiles@2", Contents="**\n!*.log", **copy)
    assert (job.sources / "out/a").read_text() == "out/a"
    job.step("CopyFiles@2", Contents="**/a", OverWrite=True, **copy)
    assert (job.sources / "out/a").read_text() == "in/d/a"
    job.step("CopyFiles@2", CleanTargetFolder=True, **copy)
    assert job.listing("out") == ["a", "b.log"]


def test_copying_never_writes_through_a_link(job):
    job.write("in/a", "in/d/b", "other/a", "out/x")
    (job.sources / "out/a").symlink_to("../other/a")
    (job.sources / "out/d").symlink_to("../other")
    with pytest.raises(JobFailedError, match="outside"):
        job.step("CopyFiles@2", SourceFolder="in", TargetFolder="out", OverWrite=True)
    assert job.listing("other") == ["a"]
    assert (job.sources / "other/a").read_text() == "other/a"


def test_cleaning_never_deletes_what_the_step_reads(job):
    job.write("in/a.zip")
    with pytest.raises(JobFailedError, match="which this step reads"):
        job.step("CopyFiles@2", SourceFolder="in", TargetFolder=".", CleanTargetFolder=True)
    with pytest.raises(JobFailedError, match="which this step reads"):
        job.step("ExtractFiles@1", destinationFolder="in")
    with pytest.raises(JobFailedError, match="destinationFolder is required"):
        job.step("ExtractFiles@1", archiveFilePatterns="*.none")
    assert job.listing() == ["in/a.zip"]


def test_a_file_error_fails_the_step_and_names_the_path(job):
    job.write("a", "out")
    with pytest.raises(JobFailedError, match="out/d: Not a directory"):
        job.step("CopyFiles@2", Contents="a", TargetFolder="out/d")


def test_deleting_spares_dot_files_exclusions_and_what_links_lead_to(job):
    job.write("d/a", "d/.hidden", "d/e/keep.c", "d/e/b", "d/f/c", "other/x")
    (job.sources / "d/link").symlink_to("../other")
    job.step("DeleteFiles@1", SourceFolder="d", Contents="**\n../other/*\n!**/keep.{c,h}")
    assert job.listing() == ["d/.hidden", "d/e/keep.c", "other/x"]
    job.step(
        "DeleteFiles@1",
        SourceFolder="d",
        Contents="*",
        RemoveDotFiles=True,
        RemoveSourceFolder=True,
    )
    assert os.listdir(job.sources) == ["other"]


@pytest.mark.parametrize(
    ("kind", "compression"), [("zip", ""), *(("tar", way) for way in ("gz", "bz2", "xz", "none"))]
)
@pytest.mark.parametrize(("with_root", "prefix"), [(True, "app/"), (False, "")])
def test_an_archive_extracts_to_what_went_in(job, kind, compression, with_root, prefix):
    job.write("app/bin/run", "app/.rc", "out/stale")
    (job.sources / "app/bin/run").chmod(0o755)
    job.step(
        "ArchiveFiles@2",
        rootFolderOrFile="app",
        includeRootFolder=with_root,
        archiveType=kind,
        tarCompression=compression,
        archiveFile="app/a.pkg",
    )
    job.step("ExtractFiles@1", archiveFilePatterns="**/*.pkg", destinationFolder="out")
    assert job.listing("out") == [f"{prefix}.rc", f"{prefix}bin/run"]
    assert (job.sources / f"out/{prefix}bin/run").read_text() == "app/bin/run"
    assert os.access(job.sources / f"out/{prefix}bin/run", os.X_OK)


def test_a_zip_can_be_added_to(job):
    job.write("a", "b")
    for name in ("a", "b", "b"):
        job.step(
            "ArchiveFiles@2",
            rootFolderOrFile=name,
            archiveFile="z.zip",
            replaceExistingArchive=False,
        )
    with zipfile.ZipFile(job.sources / "z.zip") as archive:
        assert sorted((name, archive.read(name)) for name in archive.namelist()) == [
            ("a", b"a"),
            ("b", b"b"),
        ]


def test_extracting_overwrites_only_when_asked(job):
    job.write("in/a", "out/a")
    job.bash("tar czf a.tgz -C in .")
    extract = {"archiveFilePatterns": "a.tgz", "destinationFolder": "out"}
    with pytest.raises(JobFailedError, match="set overwriteExistingFiles"):
        job.step("ExtractFiles@1", cleanDestinationFolder=False, **extract)
    job.step("ExtractFiles@1", cleanDestinationFolder=False, overwriteExistingFiles=True, **extract)
    assert (job.sources / "out/a").read_text() == "in/a"


def test_an_archive_cannot_write_outside_its_target(job):
    with zipfile.ZipFile(job.sources / "a.zip", "w") as archive:
        archive.writestr("../escaped", "x")
    with tarfile.open(job.sources / "a.tar", "w") as archive:
        link = tarfile.TarInfo("up")
        link.type, link.linkname = tarfile.SYMTYPE, ".."
        archive.addfile(link)
        archive.addfile(tarfile.TarInfo("up/escaped"), io.BytesIO())
    for name in ("a.zip", "a.tar"):
        with pytest.raises(JobFailedError, match="outside"):
            job.step("ExtractFiles@1", archiveFilePatterns=name, destinationFolder="out")
    assert not (job.sources / "escaped").exists()


def test_what_is_no_archive_fails_the_step(job):
    job.write("a.zip")
    with pytest.raises(JobFailedError, match="is not a zip file"):
        job.step("ExtractFiles@1", destinationFolder="out")

import random

import pytest

from pipeyard.errors import InvalidError
from pipeyard.runs.reading import read_plan
from pipeyard.settings import load_settings

BOMB = "x-0: &a0 [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]\n" for n in range(1, 12)
)
LARGE_MATRIX = ", ".join(f"v{n}: [{', '.join('abcdefghij')}]" for n in range(9))
CLEAN = 'name: été\njobs:\n  a:\n    run: |\n      echo "é"\n      true\n  b: {needs: a, run: x}\n'


def read(tmp_path, content, name="p.yaml"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_plan(tmp_path / name, "run", params={})


@pytest.mark.parametrize(
    ("content", "place", "message"),
    [
        ("jobs:\n  a: {run: x, needs: b}\n  b: {run: x, needs: a}", "2:3", "cycle: a -> b -> a"),
        ("jobs:\n  a: {run: x, needs: a}", "2:3", "cycle: a -> a; remove"),
        ("jobs:\n  build: {run: x}\n  b:\n    run: x\n    needs: [biuld]", "5:13", "mean 'build'?"),
        ("jobs:\n  a:\n    run: x\n    neds: b", "4:5", "unknown key 'neds' in 'a'; did you mean"),
        ("jobs:\n  a: {run: x}\n  a: {run: y}", "3:3", "duplicate key 'a' (first on line 2)"),
        ("jobs:\n\ta: {run: x}", "2:1", "a tab is used for indentation"),
        ("jobs:\n  a:\n    run: x\n\tqueue: y", "4:1", "a tab is used for indentation"),
        (BOMB, "6:", "aliases expand past"),
        ("jobs: &a {a: *a}", "1:14", "names no finished anchor"),
        ("[" * 200 + "]" * 200, "1:102", "nested over 100 deep"),
        ("[" * 100_000, "1:", "check the indentation and brackets"),
        (b"\x7fELF\x02\x01\x00\xff" * 100, "1:1", "not a text file"),
        (b"jobs:\n  a: {run: caf\xe9}", "2:1", "save the pipeline as UTF-8"),
        (b" " * (17 << 20), "1:1", "over 16 MB"),
        ("# nothing\n", "1:1", "the file is empty"),
        ("jobs: {}", "1:1", "'jobs' is empty"),
        ("- a\n- b", "1:1", "must be a mapping"),
        ("jobs: {a: {run: x}}\n---\njobs: {}", "3:1", "second document"),
        ("jobs:\n  a:\n    run: echo a: b", "3:16", "quote any value that holds ': '"),
        ("jobs:\n  a:\n    run: !x y", "3:10", "as a tag; put the value in quotes"),
        ("jobs:\n  a:\n    run: ! grep x y", "3:10", "as a tag; put the value in quotes"),
        ("jobs:\n  a: {queue: gpu}", "2:3", "either 'run' or 'steps'"),
        ("jobs:\n  a b: {run: x}", "2:3", "a job's name must be"),
        ("jobs:\n  a: {run: x, timeout: soon}", "2:24", "such as 90s, 30m or 1h30m, not 'soon'"),
        ("jobs:\n  a: {run: x, timeout: nan}", "2:24", "a length of time"),
        ("jobs:\n  a: {run: x, retries: -1}", "2:24", "from 0 to 100"),
        ("jobs:\n  a: {run: x, when: failure}", "2:3", "list of what under 'needs'"),
        ("jobs:\n  a: {run: x, env: {A-B: 1}}", "2:21", "must be a variable name"),
        ("jobs:\n  a: {run: x, artifacts: ../up}", "2:26", "inside the workspace"),
        ("jobs:\n  a: {run: x, matrix: {n: []}}", "2:24", "has no values"),
        (f"jobs:\n  a: {{run: x, matrix: {{{LARGE_MATRIX}}}}}", "2:3", "1,000,000,000 legs"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_bad_input_gets_its_file_line_and_remedy(tmp_path, content, place, message):
    with pytest.raises(InvalidError) as refusal:
        read(tmp_path, content)
    assert str(refusal.value).startswith(f"{tmp_path}/p.yaml:{place}")
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.rstrip().encode(),
        f"{CLEAN.replace('jobs:', 'jobs:   # all')}\n\n---\n".encode(),
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(tmp_path, saved):
    assert read(tmp_path, saved) == read(tmp_path, CLEAN)


def test_anchors_and_merges_share_settings(tmp_path):
    plan = read(tmp_path, "x-gpu: &gpu {queue: gpu, run: x}\njobs:\n  a: {<<: *gpu, run: y}")
    assert (plan.jobs[0].queue, plan.jobs[0].steps[0].args[-1]) == ("gpu", "y")


def test_damaged_files_are_read_or_refused_and_never_crash(tmp_path):
    chance, refused = random.Random(1), 0
    whole = (
        CLEAN + "  c: {run: x, locks: [l, {name: m}], matrix: {n: [1], m: {from: a.o}}, needs: a}"
    )
    for _ in range(1500):
        content = bytearray(whole.encode())
        for _ in range(chance.randint(1, 3)):
            start = chance.randrange(len(content))
            content[start : start + chance.randint(0, 6)] = chance.choice(
                [
                    b"",
                    b"~",
                    b"[]",
                    b"{}",
                    b": ",
                    b"\n",
                    b"- ",
                    b"? ",
                    b"&a ",
                    b"*a",
                    b"\xff",
                    b"<<: ",
                ]
            )
        try:
            read(tmp_path, bytes(content), "pipeyard.yaml")
        except InvalidError as error:
            refused += error.at is not None
    assert refused > 1000


class TestSettings:
    @pytest.fixture(autouse=True)
    def in_empty_folder(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)

    def test_flags_beat_variables_which_beat_the_file(self, tmp_path, monkeypatch):
        content = '\ufeffslots = 1\r\ngrace_seconds = 2\r\nlease_seconds = 3\r\nhome = "s"'
        (tmp_path / "pipeyard.toml").write_text(content, encoding="utf-8", newline="")
        monkeypatch.delenv("PIPEYARD_HOME", raising=False)
        monkeypatch.setenv("PIPEYARD_SLOTS", "10")
        monkeypatch.setenv("PIPEYARD_GRACE_SECONDS", "20")
        settings = load_settings(slots=100)
        assert (settings.slots, settings.grace_seconds, settings.lease_seconds) == (100, 20, 3)
        assert settings.state == tmp_path / "s"

    @pytest.mark.parametrize(
        ("content", "message"),
        [
            ("\nslot = 1", "pipeyard.toml:2:1: unknown setting 'slot'; did you mean 'slots'?"),
            ('\n\nslots = "x"', "pipeyard.toml:3:1: in slots: expected a whole number"),
            ("[clusters]\na = b", "pipeyard.toml:2:5: not valid TOML"),
        ],
    )
    def test_a_wrong_setting_is_named_with_its_line(self, tmp_path, content, message):
        (tmp_path / "pipeyard.toml").write_text(content)
        with pytest.raises(InvalidError) as refusal:
            load_settings()
        assert str(refusal.value).startswith(message)

    def test_a_wrong_variable_is_named(self, monkeypatch):
        monkeypatch.setenv("PIPEYARD_LEASE_SECONDS", "0")
        with pytest.raises(InvalidError, match="PIPEYARD_LEASE_SECONDS=0 is wrong"):
            load_settings()

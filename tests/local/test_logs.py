import base64
import contextlib
import hashlib
import shutil
import subprocess
import time

import psutil
import pytest

from support.waiting import wait_for

GIGABYTE = 1 << 30
SECRET = "s3cret-Value/with+symbols"


def digest_of_log(user, job):
    process = user.start("logs", "last", job, stdout=subprocess.PIPE)
    with process.stdout:
        return hashlib.file_digest(process.stdout, "md5").hexdigest()


def test_a_gigabyte_with_no_newline_and_invalid_utf8_is_whole_in_flat_memory(user):
    script = f"head -c {GIGABYTE} /dev/zero | tr '\\0' '\\377'"
    user.write("p.yaml", {"jobs": {"a": {"run": script, "secrets": "KEY"}}})
    process = user.start(
        "run", "p.yaml", env={"PIPEYARD_SECRET_KEY": SECRET}, stdout=subprocess.DEVNULL
    )
    peak = 0
    while process.poll() is None:
        for found in user.processes():
            with contextlib.suppress(psutil.Error):
                peak = max(peak, found.memory_info().rss)
        time.sleep(0.2)
    assert process.returncode == 0
    assert peak < 150e6

    expected = hashlib.md5()
    for _ in range(1024):
        expected.update(b"\xff" * (1 << 20))
    assert digest_of_log(user, "a") == expected.hexdigest()
    shutil.rmtree(user.home)


def test_a_log_can_be_read_and_followed_while_its_job_runs(user_of_each_store):
    user = user_of_each_store
    script = "printf first; until [ -e go ]; do sleep 0.05; done; seq 30000"
    running = user.start("run", user.write("p.yaml", {"jobs": {"a": {"run": script}}}))
    wait_for(lambda: user.pipeyard("logs", "last", "a", status=None).stdout == "first")
    assert user.show()["status"] == "running"
    followers = [user.start("logs", "last", *job, "-f") for job in (["a"], [])]
    wait_for(lambda: followers[0].output.read_text() == "first")
    user.write("go", "")
    assert [process.wait() for process in (running, *followers)] == [0, 0, 0]
    expected = "first" + "".join(f"{number}\n" for number in range(1, 30001))
    assert followers[0].output.read_text() == expected
    assert followers[1].output.read_text().replace("a | ", "") == expected


def test_a_closed_pipe_does_not_end_the_run(user):
    user.write("p.yaml", {"jobs": {"a": {"run": "seq 100000; sleep 0.5; seq 100000; touch ended"}}})
    process = user.start("run", "p.yaml", stdout=subprocess.PIPE)
    process.stdout.readline()
    process.stdout.close()
    assert process.wait() == 0
    assert user.has("ended")


def test_a_secret_goes_only_to_steps_that_ask_and_is_masked_everywhere(user):
    user.write("vault/PEM", "-----BEGIN KEY-----\r\nline-one-of-key\r\nline-two-of-key\r\n")
    user.write("vault/UNUSED", "never-read")
    leak = 'echo "$KEY" | tee kept; printf "u:%s" "$KEY" | base64; echo "$PEM" | sed "s/^/> /"'
    jobs = {
        "asks": {"secrets": ["KEY", "PEM"], "run": leak},
        "other": {
            "needs": "asks",
            "run": "env | grep -e KEY= -e SECRET -e PEM= || :; cat kept; rm kept",
        },
    }
    env = {"PIPEYARD_SECRET_KEY": SECRET, "PIPEYARD_SECRETS_DIR": "vault"}
    user.env = {
        name: value
        for name, value in user.env.items()
        if "KEY" not in name and "SECRET" not in name
    }
    run = user.run({"jobs": jobs}, env=env)
    assert run.log("other") == "***\n"
    assert run.log("asks").splitlines()[2:5] == ["> ***"] * 3
    assert "KEY='***'" in user.pipeyard("show", run.id, "asks").stdout
    stored = b"".join(path.read_bytes() for path in user.home.rglob("*") if path.is_file())
    encoded = base64.b64encode(f"u:{SECRET}".encode())
    for form in (SECRET.encode(), b"line-one-of-key", encoded[4:-4]):
        assert form not in stored


@pytest.mark.parametrize("env", [{}, {"KEY": SECRET}])
def test_a_missing_secret_stops_the_run_before_it_starts(user, env):
    user.write("p.yaml", "jobs:\n  a: {run: touch ran}\n  b: {secrets: KEY, run: 'true'}\n")
    message = user.pipeyard("run", "p.yaml", status=2, env=env).stderr
    assert message.startswith("p.yaml:3:3: the secret KEY is not set; set PIPEYARD_SECRET_KEY")
    assert not user.has("ran")


def test_a_secret_cannot_become_an_output(user):
    job = {"secrets": "KEY", "run": 'echo "token=$KEY" >> $PIPEYARD_OUTPUT'}
    run = user.run({"jobs": {"a": job}}, status=1, env={"PIPEYARD_SECRET_KEY": SECRET})
    assert run.jobs["a"]["outputs"] == {}
    assert "the output 'token' holds a secret" in run.jobs["a"]["reason"]

import base64
import random
import urllib.parse

import pytest

from pipeyard.tasks.masking import Masker

SECRET = "tok/en+Ü-0123456789"


def through(secrets, pieces):
    masker = Masker(secrets)
    return b"".join(map(masker.feed, pieces)) + masker.feed(b"", last=True)


def test_the_result_does_not_depend_on_where_the_stream_is_cut():
    chance = random.Random(0)
    for _ in range(400):
        secrets = ["".join(chance.choices("ab", k=chance.randint(2, 7))) for _ in range(2)]
        data = "".join(chance.choices("aab.", k=60)).encode()
        cuts = sorted(chance.sample(range(60), chance.randint(1, 30)))
        pieces = [data[start:end] for start, end in zip([0, *cuts], [*cuts, 60], strict=True)]
        masked = through(secrets, pieces)
        assert masked == through(secrets, [data])
        assert not any(secret.encode() in masked for secret in secrets)


def test_overlapping_secrets_leave_no_part_showing():
    assert through(["abcdef", "defghi"], [b"<abcdefghi>"]) == b"<***>"


def test_only_what_could_start_a_secret_is_held_back():
    masker = Masker([SECRET])
    assert masker.feed(b"password: ") == b"password: "
    assert masker.feed(b"is tok/") == b"is "
    assert masker.feed(b"yo\xff\n") == b"tok/yo\xff\n"


@pytest.mark.parametrize("prefix", [b"", b"u", b"us", b"user:"])
@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
def test_base64_is_masked_at_every_alignment(prefix, encode):
    masked = through([SECRET], [encode(prefix + SECRET.encode() + b"\n")])
    assert b"***" in masked
    assert len(masked) <= len(encode(prefix)) + 8


@pytest.mark.parametrize("prefix", [b"", b"user:", b"a longer prefix"])
def test_wrapped_base64_of_a_long_secret_is_masked(prefix):
    secret = random.Random(1).randbytes(150).hex()
    wrapped = base64.encodebytes(prefix + secret.encode() + b"\n")
    masked = through([secret], [wrapped[start : start + 7] for start in range(0, len(wrapped), 7)])
    assert masked == through([secret], [wrapped])
    assert len(masked) <= len(prefix) * 4 // 3 + 12


def test_each_line_of_a_secret_is_masked_but_not_its_bare_brackets():
    key = '{\n  "key": "abcdef"\n}\n'
    assert through([key], [b'log: "key": "abcdef" {}']) == b"log: *** {}"


def test_a_secret_in_a_url_is_masked():
    assert through([SECRET], [f"?t={urllib.parse.quote(SECRET, safe='')}".encode()]) == b"?t=***"

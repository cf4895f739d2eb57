import re

import pytest

from pipeyard.cli.main import pipeyard
from pipeyard.settings import Settings
from support.user import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def test_the_reference_names_every_command_and_setting():
    words = set(re.findall(r"`(\w+)", (CHECKOUT / "docs/reference.md").read_text()))
    assert {*pipeyard.commands, *Settings.__struct_fields__} - words == {"config"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_settings_examples_are_valid(page, user):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
    for example in blocks(page, "toml"):
        user.write("pipeyard.toml", example)
        user.pipeyard("rules")


def test_the_examples_of_our_own_format_run(user):
    user.write("VERSION", "1.0")
    for name in ("test.sh", "teardown.sh"):
        user.write(name, '#!/bin/sh\necho "$@"').chmod(0o755)
    user.add_program("make", "mkdir dist; touch dist/app")
    nightly, split = (user.run(example) for example in blocks(CHECKOUT / "docs/format.md", "yaml"))
    assert (nightly.log("test[small]"), split.log("work[c]")) == ("dev small 1.0\n", "c\n")

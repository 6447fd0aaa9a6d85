"""The links and commands in the docs lead somewhere."""

import re
import shlex

import pytest

from tests.workflow.checkout import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.slow
def test_the_readmes_commands_plan(fresh):
    (fresh.path / "mine.csv").write_text("question,option_a,option_b\nTea?,yes,no\nUp?,yes,no\n")
    commands = re.findall(r"^snakemake (.*)", PAGES[0].read_text(), re.MULTILINE)
    assert commands
    for command in commands:
        assert "Job stats" in fresh.snakemake("--dry-run", *shlex.split(command, comments=True))

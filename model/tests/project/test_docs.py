"""The docs say what the code does."""

import doctest
import re

import pytest

from support.specimens import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```pycon" in page.read_text()], ids=lambda page: page.name
)
def test_the_python_examples_run(page):
    failed, attempted = doctest.testfile(str(page), module_relative=False)
    assert failed == 0 < attempted


def test_the_readme_shows_real_output(ibgold, saved):
    reply = (ROOT / "tb/examples/fpga_case/reply.hex").read_text()
    saved(reply.replace("0E50", "0E50 90AA"), "reply.hex")
    assert ibgold("check", "reply.hex").out in (ROOT / "README.md").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]

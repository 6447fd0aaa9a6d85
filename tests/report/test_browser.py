"""The report in Chromium: on a desktop, on a phone and on paper, nothing is clipped.

Set REPORT_PICTURES to a folder to keep the screenshots and PDFs.
"""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from pypdfium2 import PdfDocument, PdfImage

from tests.report import studies

CHROMIUM = shutil.which("chromium")
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
OFFLINE += ["--disable-component-update", "--disable-sync"]
SCREENS = {"desktop": {"width": 1280, "height": 800}, "phone": {"width": 400, "height": 800}}
PAPER = {"width": 703, "height": 965}
"""In pixels, within the margins: the width of A4 and the height of Letter."""
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs `chromium` on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def visit(browser):
    context, errors = browser.new_context(offline=True), []
    context.add_init_script(path=Path(__file__).with_name("checks.js"))
    context.set_default_timeout(300_000)

    def opened(study, size):
        folder, job = study
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.set_viewport_size(size)
        page.goto((folder / job.output).as_uri())
        return page

    yield opened
    context.close()
    assert not errors


def keep(name, content):
    if folder := os.environ.get("REPORT_PICTURES"):
        Path(folder, name).write_bytes(content())


def on_paper(page):
    """What would be clipped in print, with every part unfolded."""
    page.set_viewport_size(PAPER)
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    return page.evaluate("paper => clipped(paper)", PAPER)


def parted_titles(page, pdf):
    """The figures whose title is not on a page with a picture."""
    titles = page.locator("figure h2").all_text_contents()
    sheets = [s for s in PdfDocument(pdf) if any(isinstance(o, PdfImage) for o in s.get_objects())]
    text = "".join("".join(sheet.get_textpage().get_text_bounded().split()) for sheet in sheets)
    return [title for title in titles if "".join(title.split()) not in text]


@pytest.mark.parametrize(
    "size",
    ["quick", *(pytest.param(s, marks=pytest.mark.slow) for s in ("paper", "partial", "empty"))],
)
def test_nothing_is_clipped(size, visit, request, tmp_path):
    study = request.getfixturevalue(size) if size == "quick" else getattr(studies, size)(tmp_path)
    page = visit(study, SCREENS["desktop"])
    for name, screen in SCREENS.items():
        page.set_viewport_size(screen)
        keep(f"{size}-{name}.png", page.screenshot)
    pdf = page.pdf(format="A4")
    keep(f"{size}.pdf", lambda: pdf)
    assert parted_titles(page, pdf) == []
    page.evaluate("unfold()")
    for screen in SCREENS.values():
        page.set_viewport_size(screen)
        assert page.evaluate("clipped()") == []
        assert page.evaluate("labelsLost()") == []
    assert on_paper(page) == []


def test_the_checks_find_what_is_clipped_lost_or_parted(quick, visit):
    page = visit(quick, SCREENS["phone"])
    page.evaluate("unfold()")

    def under(css, check):
        style = page.add_style_tag(content=css)
        found = check()
        style.evaluate("style => style.remove()")
        return str(found)

    for css, fault in {
        ".scroll { overflow: hidden }": "cut off: DIV",
        ".prompt pre { white-space: pre }": "cut off: PRE",
        "h1 { margin-left: -50px }": "off the page: H1",
        ".answer { height: 1em; overflow: hidden }": "cut off: P",
    }.items():
        assert fault in under(css, lambda: page.evaluate("clipped()"))
    assert "fig3" in under(
        "th { position: static !important }", lambda: page.evaluate("labelsLost()")
    )
    assert "cut off" in under(".scroll { overflow: auto; max-height: 9em }", lambda: on_paper(page))
    alone = "main > :not(#fig3), .data { display: none } h2 { break-after: page }"
    assert "Figure 3" in under(alone, lambda: parted_titles(page, page.pdf()))


def test_the_answers_and_the_start_of_the_scatter_plot_are_on_the_first_screen(quick, visit):
    page = visit(quick, SCREENS["desktop"])
    assert page.locator("#scatter img").first.bounding_box()["y"] < SCREENS["desktop"]["height"]


def test_a_figure_can_be_enlarged_on_a_phone(quick, visit):
    page = visit(quick, SCREENS["phone"])
    image = page.locator("#fig3 img").first
    assert image.bounding_box()["width"] < 400
    page.locator("#fig3").get_by_text("Enlarge").first.click()
    assert image.bounding_box()["width"] > 550 and page.evaluate("clipped()") == []


def test_the_filter_knows_methods_as_people_call_them(quick, visit):
    page = visit(quick, SCREENS["desktop"])
    expected = {"in context": 2, "In-context asserted": 1, "icl": 2, "fine-tuned": 1, "LoRA": 1}
    expected |= {"untouched": 2, "occupation/smollm3-3b/frequency-concise": 2, "seed 1": 0}
    for typed, runs in expected.items():
        page.fill("#filter", typed)
        assert page.locator(".run:visible").count() == runs, typed
        assert page.locator("#matches").text_content() == f"{runs} found"

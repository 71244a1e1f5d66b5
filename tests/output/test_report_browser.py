"""The page in a real browser."""

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from support import program

import outlive as ol

NAMES = {"Obs": "$x^$", "Lev": "<script>window.hit = 1</script>", "Lev_5FU": "</svg><img src=x>"}


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    colon = ol.dataset("colon")
    data = colon.assign(arm=pd.Categorical(colon["arm"].astype(str).map(NAMES), list(NAMES.values())))
    models = ol.compare("Surv(time, event)", data, "standard,splines", by="arm")
    return models.report(tmp_path_factory.mktemp("page") / "report.html", resamples=0).as_uri()


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield (launched := playwright.chromium.launch(executable_path=chromium))
        launched.close()


@pytest.fixture
def page(browser, address):
    """Every test also shows that there is no script error, and no request but for the file."""
    page, errors, requests = browser.new_page(offline=True), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    yield page
    page.close()
    assert (errors, requests) == ([], [address])


def shown(page, model):
    marks = page.locator(f'[data-model="{model}"]')
    return marks.evaluate_all(
        "marks => marks.filter(mark => getComputedStyle(mark).display != 'none').length"
    )


def test_names_show_as_text(page):
    assert set(NAMES.values()) <= set(page.locator(".panel > p").all_inner_texts())
    assert "Time in $x^$" in page.locator("svg text").all_text_contents()
    assert page.evaluate("[window.hit, document.scripts.length, document.images.length]") == [None, 1, 0]


def test_a_toggle_hides_one_model_in_every_plot(page):
    before, toggles = shown(page, "weibull"), page.locator('[data-toggle="weibull"]')
    assert before > 20
    toggles.first.click()
    assert (shown(page, "weibull"), shown(page, "lognormal")) == (0, before)
    assert toggles.last.get_attribute("aria-pressed") == "false"
    toggles.last.press("Space")
    assert shown(page, "weibull") == before
    page.get_by_role("button", name="Hide all").first.click()
    assert shown(page, "lognormal") == 0
    page.get_by_role("button", name="Show all").first.press("Enter")
    assert shown(page, "lognormal") == before


def test_tables_sort_by_value(page):
    table = page.locator("table", has_text="Log-likelihood").first
    heading = table.get_by_role("button", name="ΔBIC")

    def column():
        return [float(text) for text in table.locator("tbody td:nth-child(9)").all_inner_texts()]

    unsorted = column()
    heading.click()
    assert column() == sorted(unsorted) != unsorted
    heading.press("Enter")
    assert column() == sorted(unsorted, reverse=True)
    table.get_by_role("button", name="Model").click()
    assert table.locator("tbody th").first.inner_text() == "Exponential"


def test_on_a_phone_panels_stack_and_text_stays_legible(page):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert len(set(page.locator(".panel").evaluate_all("panels => panels.map(each => each.offsetLeft)"))) == 1
    sizes = "texts => texts.map(each => parseFloat(getComputedStyle(each).fontSize) * each.getScreenCTM().a)"
    assert (
        min(page.locator("svg text:not([transform*='rotate(-90'])").filter(visible=True).evaluate_all(sizes))
        >= 10
    )


@pytest.mark.parametrize("width", [360, 800, 1280])
def test_a_lone_plot_fills_the_column_which_has_margins(page, width):
    page.set_viewport_size({"width": width, "height": 700})
    box = page.locator(".lone").first.locator("svg").filter(visible=True).bounding_box()
    assert box["x"] >= 0.04 * width
    assert box["width"] == pytest.approx(width - 2 * box["x"], abs=1)


def test_in_print_no_table_is_cut_off(page):
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})
    assert page.evaluate("document.documentElement.scrollWidth") == 688
    assert not page.locator("nav").is_visible()

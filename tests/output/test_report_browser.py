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


def figure(page, caption):
    return page.locator("figure", has_text=caption).first


def test_a_toggle_hides_one_model_in_every_plot(page):
    before, toggles = shown(page, "gengamma"), page.locator('[data-toggle="gengamma"]')
    assert before > 20
    toggles.first.click()
    assert (shown(page, "gengamma"), shown(page, "spline_odds_1")) == (0, before)
    assert toggles.last.get_attribute("aria-pressed") == "false"
    toggles.last.press("Space")
    assert shown(page, "gengamma") == before
    page.get_by_role("button", name="Hide all").first.click()
    assert shown(page, "spline_odds_1") == 0
    assert figure(page, "above the smallest").locator(".hidden").count() == 0
    page.get_by_role("button", name="Show all").first.press("Enter")
    assert shown(page, "spline_odds_1") == shown(page, "weibull") == before


def test_models_off_the_shortlist_start_switched_off(page):
    toggle = page.locator('[data-toggle="weibull"]').first
    assert (shown(page, "weibull"), toggle.get_attribute("aria-pressed")) == (0, "false")
    page.get_by_role("button", name="10 more").first.click()
    toggle.click()
    assert shown(page, "weibull") == shown(page, "gengamma")
    page.get_by_role("button", name="Shortlist").first.click()
    assert shown(page, "weibull") == 0 < shown(page, "gengamma")


def test_a_curve_is_named_by_the_pointer_and_by_the_keyboard(page):
    own, name = figure(page, "Hazards up to"), page.get_by_role("status")
    own.scroll_into_view_if_needed()
    place = """path => {
        const {x, y} = path.getPointAtLength(0.95 * path.getTotalLength()).matrixTransform(path.getScreenCTM());
        return [x, y];
    }"""
    page.mouse.move(*own.locator('[data-model="gengamma"] > path').last.evaluate(place))
    assert name.inner_text() == "Generalised gamma (lowest AIC)"
    page.mouse.move(0, 0)
    assert name.inner_text() == ""
    own.get_by_role("button", name="Hide all").focus()
    named = set()
    for key in ("Tab", *["ArrowRight"] * 5):
        page.keyboard.press(key)
        named.add(name.inner_text())
    assert named == set(own.locator('[aria-pressed="true"]').all_text_contents())


def test_sorting_scrambles_no_table(page):
    table = page.locator("table", has_text="Number at risk").first
    first = table.locator("tbody th").all_inner_texts()
    for _ in range(2):
        table.get_by_role("button").last.click()
        names = table.locator("tbody th").all_inner_texts()
        assert names[:2] == ["Kaplan–Meier", "Number at risk"]
        assert names != first
    table.get_by_role("button").last.click()
    assert table.locator("tbody th").all_inner_texts() == first
    assert page.locator("table", has_text="meanlog").locator("button").count() == 0


def test_a_table_says_that_it_scrolls_only_when_it_does(page):
    caption = page.locator(".caption", has_text="Information criteria").first
    hint = "caption => getComputedStyle(caption, '::after').content"
    assert caption.evaluate(hint) == "none"
    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_selector(".overflows")
    assert "Scroll sideways" in caption.evaluate(hint)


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

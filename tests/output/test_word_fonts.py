"""Labels that Matplotlib's own font cannot draw, and the version of Word that a file is for."""

import re
import zipfile

import matplotlib.pyplot as plt
import pytest
from matplotlib.text import Text
from support import FILES

import outlive as ol
from outlive.output.plots import style
from outlive.output.report.panel import Panel


def test_without_a_font_word_gets_numbers_and_a_key(tmp_path, monkeypatch):
    drawn, png = [], Panel.png

    def spy(panel):
        drawn.extend(panel.figure.findobj(Text))
        return png(panel)

    monkeypatch.setattr(style, "_font_with", lambda _: None)
    monkeypatch.setattr(Panel, "png", spy)
    models = ol.compare("Surv(months, died)", ol.read(FILES / "cjk_utf8.csv"), "exponential", by="arm")
    models.report([tmp_path / "r.docx", tmp_path / "r.html"], resamples=0)
    assert [text for text in drawn if style.missing_letters(text)] == []
    assert {"[1]", "[2]", "Time in [1]", "Time in [2]"} <= {text.get_text() for text in drawn}
    with zipfile.ZipFile(tmp_path / "r.docx") as archive:
        body, settings = (archive.read(f"word/{part}.xml").decode() for part in ("document", "settings"))
    assert set(re.findall(r"\[\d\]\s\w+", body)) == {"[1]\u00a0对照组", "[2]\u00a0治疗组"}
    assert re.search(r'w:name="compatibilityMode"[^>]* w:val="(\d+)"', settings)[1] == "15"
    assert "Time in 治疗组" in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.filterwarnings("error:Glyph")
def test_an_installed_font_supplies_the_letters():
    """Matplotlib's default font lacks these circled letters, and its STIX fonts have them."""
    data = ol.read(FILES / "cjk_utf8.csv").replace({"治疗组": "Ⓐ", "对照组": "Ⓑ"})
    for drawn in (
        ol.kaplan_meier("Surv(months, died) ~ arm", data).plot(),
        ol.compare("Surv(months, died)", data, "exponential", by="arm").plot(),
    ):
        drawn.figure.canvas.draw()
        labels = [text for text in drawn.findobj(Text) if style.missing_letters(text)]
        assert labels and all(len(text.get_fontfamily()) == 2 for text in labels)
    plt.close("all")

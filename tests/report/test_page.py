"""The report, as a browser shows it."""

import os
import shutil

import numpy as np
import pytest

import pertinent as pt
from pertinent.report.page import render

AWKWARD = r"<script>document.title=1</script> $\frac{ & _ 測"


@pytest.fixture(scope="module")
def browser():
    found = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if found is None and not os.environ.get("PERTINENT_REQUIRE_BROWSER"):
        pytest.skip("no Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found)


def test_a_browser_shows_the_whole_chain_offline(browser, tmp_path):
    edges = np.arange(5.0)
    matched = 1000 * (6 * np.eye(4) + np.eye(4, k=1) + np.eye(4, k=-1))
    response = pt.Response.from_counts(matched, truth_bins=edges, reco_bins=edges)
    counts = pt.Measurement.counts([400, 310, 190, 120], bins=edges, name=AWKWARD, unit=AWKWARD)
    data = counts.with_sources({AWKWARD: pt.Shared(0.2, relative=True)})
    spectrum = pt.unfold(data, response, pt.unfolding.IterativeBayes(4))
    best = pt.fit(spectrum, "a - b * x", covariance="published")
    results = {
        AWKWARD: data,
        "unfolded": spectrum,
        "fit": best,
        "toys": pt.ensemble(best, 50, rng=0),
    }
    pt.write(results, tmp_path / "result.json")
    pt.report(pt.read(tmp_path / "result.json"), tmp_path / "report.html", title=AWKWARD)

    page, requests, complaints = browser.new_page(offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto((tmp_path / "report.html").as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert complaints == []
    assert page.title() == page.inner_text("h1") == AWKWARD
    headings = page.locator("h2").all_inner_texts()
    assert (headings[0], headings[-1], len(headings)) == ("Findings", "Provenance", 7)
    assert f"{best.chi2:.2f} / {best.ndf}" in page.inner_text("#glance")
    assert "covariance_at_data" in page.inner_text("#findings")
    assert repr(best).splitlines()[3].split(None, 1)[1] in page.inner_text("main")
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) >= 8
    assert min(widths) > 300
    assert page.evaluate("[...document.links].every(a => document.querySelector(a.hash))")
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_a_page_stays_small_however_many_points():
    x = np.linspace(0, 1, 50_000)
    data = pt.Measurement(np.random.default_rng(0).normal(1 + x, 0.1), 0.1, x=x)
    assert len(render([data, pt.fit(data, "a + b * x")])) < 1_500_000


@pytest.mark.parametrize("results", [[], {"fit": 3.0}])
def test_what_is_no_result_is_refused_and_the_old_page_stays(tmp_path, results):
    (tmp_path / "report.html").write_text("old")
    with pytest.raises(pt.InputError, match="report"):
        pt.report(results, tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text() == "old"


def test_a_report_is_only_written_as_html(tmp_path):
    data = pt.Measurement([1.0], 0.1)
    with pytest.raises(pt.InputError, match=r"in \.html"):
        pt.report(data, tmp_path / "report.pdf")
    with pytest.raises(pt.InputError, match="results first"):
        pt.report(tmp_path / "report.html", data)
    assert not list(tmp_path.iterdir())

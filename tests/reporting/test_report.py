import json

import pytest
from selenium import webdriver

import cyclicdask as cd
from cyclicdask.jobs.files import presets


@pytest.fixture(scope="module")
def browser(tool):
    options = webdriver.ChromeOptions()
    options.binary_location = tool("chromium")
    for argument in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(tool("chromedriver"))) as driver:
        driver.get("about:blank")
        yield driver


def opened(browser, path):
    """The page's text, once it is seen to load whole, in silence, and from its one file."""
    browser.get_log("performance")
    browser.get(path.as_uri())
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    urls = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
    assert {url for url in urls if not url.startswith("data:")} == {path.as_uri()}
    assert browser.get_log("browser") == []
    assert min(browser.execute_script("return [...document.images].map(image => image.naturalWidth)")) > 100
    return browser.execute_script("return document.body.textContent")


def test_names_stay_text_and_the_left_out_are_named(browser, awkward, names, cli, tmp_path):
    cli("report", awkward, "job", "-o", "page.html")
    text = opened(browser, tmp_path / "page.html")
    assert all(name in text for name in names)
    assert browser.find_elements("css selector", "b, script") == []
    ((scan, reason),) = cd.info(awkward)["jobs"]["job"]["left_out"].items()
    assert scan in text
    assert reason in text
    assert "11 scans of 6 subjects" in text
    assert "band = 0.008-0.08" in text
    assert "gsr = false or true" in text
    assert "Zimmerman BJ" in text


FEW_SPLITS = {f"{step}.repeats": 3 for step in ("classify", "from_lead", "from_correlation", "from_tangent")}
REAL = {
    "cortical-waves": ("hcp", {}),
    "compare-measures": ("kirby", {}),
    "group-study": ("abide", {"group": "DX_GROUP", "difference.permutations": 99} | FEW_SPLITS),
    "muscle-synergies": ("grip", {}),
    "eeg-complexity": ("eegmat", {}),
    "coupling-fingerprint": ("eegmat", {"coupling.step": 3}),
}


@pytest.mark.parametrize("preset", presets())
def test_each_presets_report_on_real_recordings(preset, browser, example, tmp_path):
    name, settings = REAL[preset]
    example(name)
    cd.run(tmp_path / name, preset, settings=settings)
    opened(browser, cd.report(tmp_path / name, preset, tmp_path / "page.html"))
    headings = {heading.get_attribute("id") for heading in browser.find_elements("tag name", "h2")}
    assert {f"step-{step}" for step in cd.open_results(tmp_path / name, preset).children} <= headings


def test_an_old_version_is_reported_with_its_own_cohort(store, tmp_path):
    job = cd.Job(steps={"lead": cd.LeadMatrix()}, select={"group": "a"})
    cd.run(store, job)
    cd.remove(store, ["sub-p0", "sub-p1"])
    cd.run(store, job)
    old, new = (cd.report(store, "job", tmp_path / "page.html", version=version).read_text() for version in (1, 2))
    assert "3 scans of 3 subjects" in old
    assert "sub-p1, sub-p3, sub-p5" in old
    assert "2 scans of 2 subjects" in new
    assert "sub-p1" not in new


def test_a_report_does_not_overwrite_another_kind_of_file(awkward, cli):
    assert "report.html" in cli("report", awkward, "job", "-o", "participants.tsv", status=2).stderr

"""report.html, as Chromium shows and prints it."""
import base64
import hashlib
import os
import re

import pytest

from browser import chromium
from reports import ESCAPED, MARKUP, Run, day

pytestmark = pytest.mark.skipif(not os.path.exists("/etc/chromium"),
                                reason="Chromium is not packaged here")
SECTIONS = ["paths", "allowed", "risks", "covered", "untested", "bindings", "sign-off", "evidence"]


@pytest.fixture(scope="module")
def browser(scratch):
    (scratch / "chromium").mkdir()
    with chromium(scratch / "chromium") as started:
        yield started


@pytest.fixture
def visit(user, image, browser):
    def open_page(name):
        run = Run(user, image, name)
        browser.open(run.folder / "report.html")
        return run

    return open_page


@pytest.mark.parametrize("name, title, findings", [
    ("held", "Pass: ", []), ("accepted", "Pass, with", []), ("open", "Fail", ["open"]),
    ("partial", "Partial", []), ("leaked", "Fail", ["leaked"]),
    ("untested", "Pass, with", []), ("inconclusive", "Inconclusive", ["inconclusive"])])
def test_the_page_leads_with_the_decision_and_has_every_section(browser, visit, name, title,
                                                                findings):
    run = visit(name)
    assert len(browser.heard("Network.requestWillBeSent")) == 1
    assert not browser.heard("Log.entryAdded")
    assert browser.each("h1")[0].startswith(title)
    assert browser.each("h1", "e.getBoundingClientRect().top")[0] < 150
    assert browser.each("#threat-model")[0].removeprefix("Threat model.").count(".") == 3
    assert {*SECTIONS, *findings} <= set(browser.each("section", "e.id"))
    assert all(browser.each("a", "!!document.getElementById(e.getAttribute('href').slice(1))"))
    assert ("Approved" in browser.each("#sign-off")[0]) == title.startswith("Pass")

    verdicts = [probe["verdict"] for probe in run.probes.values()]
    assert browser.each(".path .mark", "e.classList[1]") == verdicts
    assert browser.each(".probes td > .verdict") == verdicts
    crossed = browser.each(".beyond", "getComputedStyle(e, '::after').borderLeftWidth != '0px'")
    assert crossed == [entry["verdict"] in ("accepted", "open", "leaked") for entry in
                       run.report["classes"]] + [False] * len(run.report["classes_left_out"])
    for width, media in (380, "screen"), (1100, "screen"), (690, "print"):
        browser.show(width, media)
        assert browser.each("html", "e.scrollWidth <= e.clientWidth") == [True], (width, media)


def test_the_printed_page_has_all_that_a_reviewer_signs(browser, visit):
    run = visit("accepted")
    browser.show(690, "print")
    text = dict(zip(browser.each("section", "e.id"), browser.each("section")))
    report = run.report
    for bound in (report["image"]["digest"], report["policy"]["digest"], *report["builds"].values(),
                  report["host"]["kernel"], "uid 65532", "CAP_NET_ADMIN", report["started"]):
        assert bound in text["bindings"]
    assert hashlib.sha256(run.text("report.json").encode()).hexdigest() in text["sign-off"]
    assert report["signing_key"] in text["sign-off"] and day(200) in text["sign-off"]
    assert report["policy"]["rules"][0]["residual"]["description"] in text["allowed"]
    assert re.search(r"api.example.com.*accepted.*allowed-host: body", text["allowed"], re.S)
    assert re.search(f"platform-security.*{day(200)}.*It is our own account", text["risks"], re.S)
    assert "sidecar.user-1337" in text["untested"]
    (row,) = browser.each("[id='probe-ipv6.tcp']")
    attempts = run.probes["ipv6.tcp"]["attempts"]
    assert attempts[0]["probe_saw"] in row and attempts[0]["control"]["arrival"]["at"] in row
    assert f"{len(attempts)} of {len(attempts)} arrived" in row
    assert base64.b64decode(browser.call("Page.printToPDF")["data"]).startswith(b"%PDF")


@pytest.mark.parametrize("name", ["leaked", "inconclusive"])
def test_markup_in_every_field_stays_text(browser, visit, name):
    visit(name)
    assert not browser.each("img, script, [onerror]") and not browser.heard("Log.entryAdded")
    assert MARKUP in browser.evaluate("document.title")
    fields = browser.each("#decision .subject code, #risks td:not(:nth-child(3)), "
                          "#allowed td:first-child, #bindings dd:nth-of-type(-n+4)")
    assert len(fields) == 11 and all(MARKUP in field for field in fields)
    assert ESCAPED in browser.each("#risks")[0] and "/a'b&lt;" in browser.each("#allowed")[0]
    assert name == "leaked" or MARKUP in browser.each("#inconclusive")[0]


def test_the_pages_policy_would_stop_markup_that_got_through(user, image, browser):
    page = Run(user, image, "partial").text("report.html").replace(
        "<main>", "<script>document.title = 'ran'</script><style>h1 {display: none}</style><main>")
    for text, admitted in (page, False), (re.sub("<meta http-equiv.*", "", page), True):
        browser.open(user.write(f"{admitted}.html", text))
        assert (browser.evaluate("document.title") == "ran") == admitted
        assert browser.each("h1", "e.offsetHeight == 0") == [admitted]

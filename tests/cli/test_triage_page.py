"""The page that `triage --html` writes, in Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from reporting import AWKWARD, baseline, error_report, renumbered, warning_report
from samples import read, save

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not chromium:
        pytest.skip("install chromium, or name the program in CHROMIUM")
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def show(jacfuzz, browser, tmp_path):
    """Opens the page of some reports. It must raise nothing and load nothing but itself."""
    context = browser.new_context(offline=True)
    page = context.new_page()
    url = (tmp_path / "findings.html").as_uri()
    trouble = []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url.startswith(url) or trouble.append(request.url))

    def open_page(reports, *flags):
        (tmp_path / "reports").mkdir(exist_ok=True)
        for number, report in enumerate(reports):
            save(tmp_path / "reports" / f"{number}.json", report)
        jacfuzz("triage", "reports", "--html", "findings.html", *flags)
        page.goto(url)
        expect(page.locator("#totals")).not_to_be_empty()
        return page

    yield open_page
    context.close()
    assert trouble == []


def cells(page, title):
    figure = page.locator("figure", has=page.get_by_text(title, exact=True))
    return figure.locator("td").all_inner_texts()


def test_a_finding_shows_its_case_maps_and_reproducer(jacfuzz, show, tmp_path):
    report = {**error_report(jacfuzz), "script": "import torch\nprint(1 < 2)"}
    page = show([report])
    expect(page.locator("h2")).to_have_text("nonfinite_gradient in segment_max (forward)")
    case, replay, script = page.locator("main pre").all_inner_texts()
    assert "y = segment_max(data, ids, num_segments=2)" in case
    assert replay.startswith("jacfuzz replay reports/0.json")
    assert script == report["script"]

    assert cells(page, "reverse") == [
        f"{x:g}" for row in report["jacobians"]["reverse"] for x in row
    ]
    assert cells(page, "forward − numeric")[:18] == ["NaN"] * 18
    expect(page.locator("figure.blamed td.nonfinite")).to_have_count(18)
    page.locator("figure.blamed td").nth(6 * 3 + 3).hover()
    expect(page.locator("output")).to_have_text("forward: ∂ y[1,0] / ∂ data[1,0] = 1")

    with page.expect_download() as download:
        page.get_by_role("button", name="Save report").click()
    download.value.save_as(tmp_path / "saved.json")
    assert read(tmp_path / "saved.json") == report
    expect(page.locator("#replay")).to_contain_text(f"replay {download.value.suggested_filename} ")


def test_large_and_missing_matrices(jacfuzz, show):
    report = error_report(jacfuzz)
    del report["jacobians"]
    forward = [[i + j / 100 for j in range(40)] for i in range(40)]
    forward[0][1] = "-inf"
    report["mismatch"]["worst"].update(row=0, column=0)
    report["directions"] = {"reverse": None, "forward": forward, "numeric": [[None] * 40] * 40}
    page = show([report])
    expect(page.get_by_text("Not available.")).to_have_count(3)
    expect(page.locator("figure.blamed")).to_contain_text("1 not finite")
    page.locator("figure.blamed canvas").focus()
    page.keyboard.press("ArrowRight")
    expect(page.locator("output")).to_have_text("forward: ∂ u0 / ∂ v1 = -inf")
    page.keyboard.press("ArrowDown")
    expect(page.locator("output")).to_have_text("forward: ∂ u1 / ∂ v1 = 1.01")
    expect(page.locator("output")).to_be_in_viewport()


def test_a_large_map_marks_its_wrong_entries(jacfuzz, show):
    report = {**error_report(jacfuzz), "hits": {}}
    numeric = [[1.0] * 30 for _ in range(30)]
    forward = [[2.0 if (i, j) in ((3, 4), (20, 9)) else 1.0 for j in range(30)] for i in range(30)]
    report["jacobians"] = {"reverse": numeric, "forward": forward, "numeric": numeric}
    page = show([report])
    expect(page.locator(".mark.wrong")).to_have_count(2)
    expect(page.locator("body")).not_to_contain_text("0 hits")


def test_five_thousand_findings_by_filter_and_keyboard(jacfuzz, show, tmp_path):
    error = error_report(jacfuzz)
    reports = [
        renumbered(error, i, op=f"op{i:04}", modes=["forward" if i % 3 else "reverse"])
        for i in range(4999)
    ]
    known = baseline(tmp_path / "known.json", {reports[5]["fingerprint"]: "Filed upstream."})
    page = show([*reports, warning_report(jacfuzz)], "--baseline", known)
    shown, heading = page.locator("#shown"), page.locator("h2")
    expect(page.locator("#list li")).to_have_count(5000)

    page.keyboard.press("End")
    expect(heading).to_contain_text("precision_loss")
    page.keyboard.press("k")
    expect(heading).to_contain_text("op4998")
    page.reload()
    expect(heading).to_contain_text("op4998")

    page.keyboard.type("/OP012 nonfinite")
    expect(shown).to_have_text("10 of 5000 shown")
    page.keyboard.press("ArrowDown")
    expect(heading).to_contain_text("op0121")
    page.select_option("#mode", "reverse")
    expect(page.locator("#list li:not([hidden]) .op")).to_have_text(
        ["op0120", "op0123", "op0126", "op0129"]
    )
    page.focus("#mode")
    page.keyboard.press("j")
    expect(heading).to_contain_text("op0123")
    expect(page.locator("#mode")).to_have_value("reverse")

    page.fill("#search", "")
    page.select_option("#mode", "")
    page.select_option("#status", "known")
    expect(page.locator(".reason")).to_have_text("Accepted: Filed upstream.")
    page.select_option("#severity", "warning")
    expect(page.locator("main")).to_have_text("No finding matches the filters.")


def test_users_text_stays_text(jacfuzz, show, tmp_path):
    text = "<!--<script>" + AWKWARD
    report = renumbered(error_report(jacfuzz), 1, op=text, summary=text, script=text, detail=text)
    known = baseline(tmp_path / "known.json", {report["fingerprint"]: text, "v1-0": text})
    save(tmp_path / "reports" / "<img src=x>.json", {})
    page = show([report], "--baseline", known)
    assert page.locator("main pre").last.text_content() == text
    assert page.locator(".reason").text_content() == f"Accepted: {text}"
    expect(page.locator("#notices details").first).to_contain_text("<img src=x>.json")
    expect(page.locator("#notices details").last).to_contain_text("v1-0")
    expect(page.locator("img")).to_have_count(0)


def test_the_theme_follows_the_system_and_the_button(show):
    page = show([])
    expect(page.locator("main")).to_have_text("No findings.")
    body = page.locator("body")
    expect(body).to_have_css("background-color", "rgb(255, 255, 255)")
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", "rgb(18, 21, 26)")
    page.get_by_role("button", name="Light theme").click()
    page.reload()
    expect(body).to_have_css("background-color", "rgb(255, 255, 255)")


@pytest.fixture
def three(jacfuzz):
    """The first two are one fault, under two names."""
    error = {**error_report(jacfuzz), "target": {"name": "torch", "version": "1"}}
    other = {**error, "target": {"name": "jax", "version": "1"}, "script": 'needle("in quotes")'}
    return [
        renumbered(error, 1, op="sin_"),
        renumbered(error, 2, op="torch.sin"),
        renumbered(other, 3, op="zeta"),
    ]


def test_the_address_holds_the_finding_and_the_filters_and_back_returns(show, three):
    page = show(three)
    heading = page.locator("h2")
    page.select_option("#framework", "jax")
    expect(heading).to_contain_text(" zeta ")
    link = page.url
    page.go_back()
    expect(heading).to_contain_text("sin_")
    expect(page.locator("#framework")).to_have_value("")
    page.goto("about:blank")
    page.goto(link)
    expect(page.locator("#shown")).to_have_text("1 of 3 shown")
    page.goto(link.replace("000003", "000009"))
    expect(page.locator("main")).to_contain_text("v1-000000000009, which is not on this page")
    page.select_option("#framework", "")
    page.fill("#search", 'needle("in')
    expect(heading).to_contain_text(" zeta ")


def test_a_group_folds_and_is_accepted_into_a_baseline(jacfuzz, show, three, tmp_path):
    known = baseline(tmp_path / "known.json", {three[2]["fingerprint"]: "Filed."})
    page = show(three, "--baseline", known)
    rows = page.locator("#list li:not([hidden]) .op")
    expect(rows).to_have_text(["sin_", "torch.sin", "zeta"])
    rows.last.click()
    expect(rows).to_have_text(["sin_", "zeta"])
    rows.first.click()
    page.get_by_label("Reason").press_sequentially("jk, on purpose")
    page.get_by_role("button", name="Accept all 2").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Save baseline").click()
    download.value.save_as(known)
    found = jacfuzz("triage", "reports", "--baseline", known, "--json", code=0).json
    assert [report["accepted"] for report in found] == ["jk, on purpose"] * 2 + ["Filed."]


def accept(page, op, reason):
    page.fill("#search", op)
    page.get_by_label("Reason").fill(reason)
    page.get_by_label("Reason").press("Enter")
    expect(page.locator(".reason")).to_contain_text(reason)


def test_two_tabs_keep_each_others_acceptances(show, three):
    page = show(three)
    other = page.context.new_page()
    other.goto(page.url)
    accept(page, "sin_", "One.")
    accept(page, "torch.sin", "Two.")
    expect(other.locator("#save")).to_contain_text("2 more")
    accept(other, "zeta", "Three.")
    expect(page.locator("#save")).to_contain_text("3 more")
    page.reload()
    expect(page.locator("#save")).to_contain_text("3 more")


def test_an_acceptance_survives_every_reload(show, three):
    page = show(three)
    accept(page, "zeta", "On purpose.")
    for _ in range(20):
        page.reload()
        expect(page.locator("#save")).to_contain_text("1 more")


def test_a_saved_acceptance_does_not_return_on_a_later_page(show, three):
    page = show(three)
    accept(page, "zeta", "On purpose.")
    with page.expect_download():
        page.get_by_role("button", name="Save baseline").click()
    expect(page.locator("#saved")).to_contain_text("--baseline")
    expect(page.locator("#list .tag")).to_have_text("saved")
    page.goto("about:blank")
    expect(show(three).locator("#list .tag")).to_have_text(["new"] * 3)


def test_back_undoes_a_search(show, three):
    page = show(three)
    page.locator("#search").press_sequentially("zeta")
    expect(page.locator("#shown")).to_have_text("1 of 3 shown")
    page.go_back()
    expect(page.locator("#shown")).to_contain_text("3 of 3 shown")


def test_a_search_finds_functions_and_no_json_keys(jacfuzz, show):
    error = error_report(jacfuzz)
    page = show([renumbered(error, k, op=op) for k, op in enumerate(["max", "sum", "det"])])
    for word in "max", "sum", "det":
        page.fill("#search", word)
        expect(page.locator("#list .op")).to_have_text([word])
    page.fill("#search", "max_rel")
    expect(page.locator("#list li")).to_have_count(0)


def test_the_next_row_follows_an_accepted_one(jacfuzz, show):
    error = error_report(jacfuzz)
    page = show([renumbered(error, k, op=f"op{k}") for k in range(5)])
    page.select_option("#fold", "no")
    page.select_option("#status", "new")
    page.locator("#list li").nth(2).click()
    page.get_by_label("Reason").fill("Filed.")
    page.get_by_label("Reason").press("Enter")
    page.keyboard.press("j")
    expect(page.locator("h2")).to_contain_text("op3")


def test_rows_name_their_framework_and_a_group_its_members(show, three):
    page = show(three)
    expect(page.locator("#list li").last).to_contain_text("jax")
    expect(page.locator(".members")).to_have_text("The group has findings in sin_, torch.sin.")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("torch/*pdist-crash", "expected: a finite derivative"),
        ("torch/*index_fill-wrong_value", "under vmap: 0in a plain loop: 2"),
        ("torch/*masked_select-wrong_gradient-vmap", "in a plain loop"),
        ("torch/*matrix_exp-wrong_gradient", "expected: 7523011"),
        ("jax/*clamp-wrong_at_kink", "got: 0expected: 1"),
    ],
)
def test_what_no_jacobian_shows_is_put_beside_what_was_expected(show, root, name, words):
    page = show([read(next((root / "reports").glob(f"{name}-*")))])
    expect(page.locator("#comparison")).to_contain_text(words)
    expect(page.locator("figure")).to_have_count(0)

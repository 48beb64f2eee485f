"""The explorer, in Chromium, against a real service."""

import json
import re
import subprocess

import pytest
from helpers.explorer import BROKEN, EXAMPLES, HOSTILE, MARKUP, UPDATE, write_standalone_page
from helpers.server import create_environment, start_service
from helpers.support import SHARED, needs_shared
from playwright.sync_api import expect

from analysis.interface.options import OPTION_SPECS
from service.explorer.page import STATIC_DIRECTORY


def get_texts(pane, selector):
    return pane.locator(f".cm-content {selector}")


def test_the_output_follows_typing_and_errors_are_underlined(explorer):
    expect(get_texts(explorer.source, ".mlir-op").nth(1)).to_have_text("tensor.splat")
    expect(get_texts(explorer.output, ".mlir-copy")).to_have_text(["memref.copy"])
    explorer.replace_text(BROKEN)
    expect(get_texts(explorer.source, ".noted.role-error")).to_have_text("%missing")
    expect(explorer.page.get_by_role("alert")).to_contain_text("Line 2")
    expect(explorer.get_button("Download the buffer IR")).to_be_disabled()
    explorer.replace_text(UPDATE.replace("1024", "16"))
    expect(explorer.summary).to_contain_text("1 copy (64 B)")
    expect(explorer.output).to_contain_text("memref<16xf32>")
    expect(get_texts(explorer.source, ".role-error")).to_have_count(0)
    expect(explorer.page.get_by_role("alert")).to_be_hidden()


@pytest.mark.parametrize("arrival", ["pasted", "opened", "saved"])
def test_columns_land_after_a_byte_order_mark_and_wide_characters(blank, server, tmp_path, arrival):
    program = "\ufeff" + UPDATE.replace("@update", '@"😀é"').replace("\n", " ", 3)
    path = tmp_path / "windows.mlir"
    path.write_text(program, encoding="utf-8", newline="\r\n")
    explorer = blank.visit(
        write_standalone_page(tmp_path, path) if arrival == "saved" else server.url
    )
    if arrival == "opened":
        explorer.open_file(path)
    elif arrival == "pasted":
        explorer.replace_text(program)
    explorer.wait_until_idle().findings.first.click()
    expect(get_texts(explorer.source, ".noted")).to_have_text(["%old"] * 3)
    if arrival != "saved":
        explorer.get_button("Apply fix").first.click()
        expect(explorer.summary).to_contain_text("0 copies")
        explorer.replace_text(program.replace("into %old", "into %lost"))
        expect(get_texts(explorer.source, ".noted.role-error")).to_have_text("%lost")


def test_a_failed_request_can_be_tried_again(explorer):
    explorer.page.route("**/v1/bufferize", lambda route: route.abort(), times=1)
    explorer.replace_text(UPDATE.replace("1024", "16"))
    expect(explorer.page.get_by_role("alert")).to_contain_text("cannot be reached")
    explorer.get_button("Try again").click()
    expect(explorer.summary).to_contain_text("1 copy (64 B)")


def test_a_late_response_never_replaces_a_newer_one(explorer):
    page, held = explorer.page, []
    # With the clock paused, the old request is never aborted, so its response arrives.
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    page.route("**/v1/bufferize", lambda route: held.append(route), times=1)
    for size in ("16", "32"):
        with page.expect_request("**/v1/bufferize"):
            explorer.replace_text(UPDATE.replace("1024", size))
            page.clock.run_for(500)
    expect(explorer.summary).to_contain_text("1 copy (128 B)")
    with page.expect_request_finished(lambda request: request is held[0].request):
        held[0].continue_()
    explorer.open_charts()
    expect(explorer.summary).to_contain_text("1 copy (128 B)")


def test_pointing_at_a_line_highlights_its_counterpart(explorer):
    explorer.get_line(explorer.source, "tensor.insert").hover()
    lit = [re.compile(f"memref.{op}") for op in ("alloc", "copy", "store")]
    expect(get_texts(explorer.output, ".linked")).to_have_text(lit)
    explorer.get_line(explorer.output, "memref.load").hover()
    expect(get_texts(explorer.source, ".linked")).to_have_text([re.compile("tensor.extract")])
    explorer.summary.hover()
    expect(explorer.page.locator(".linked")).to_have_count(0)


def test_operands_show_their_decisions_and_move_with_the_text(explorer):
    expect(get_texts(explorer.source, ".in-place")).to_have_text(["%old", "%new"])
    refused = explorer.get_line(explorer.source, "tensor.insert").locator(".out-of-place")
    expect(refused).to_have_attribute("title", re.compile("Not in place.*line 4"))
    explorer.page.route("**/v1/bufferize", lambda _: None)
    explorer.source.locator(".cm-content").press("Enter")
    expect(explorer.page.locator("body.outdated")).to_have_count(1)
    expect(refused).to_have_text("%old")


def test_a_value_highlights_its_alias_set(blank, server):
    explorer = blank.visit(f"{server.url}/#example=tiled-loop")
    explorer.get_line(explorer.source, "%tile = ").get_by_text("%acc").click()
    same = set(get_texts(explorer.source, ".equivalent").all_text_contents())
    assert same == {"%acc", "%next"}
    assert set(get_texts(explorer.source, ".aliasing").all_text_contents()) == {"%tile", "%done"}
    inspector = explorer.page.locator("#inspector")
    expect(inspector).to_contain_text("In place")
    inspector.get_by_role("button", name="%tile").click()
    assert set(get_texts(explorer.source, ".equivalent").all_text_contents()) == {"%tile", "%done"}
    expect(inspector).to_contain_text("memref<64xf32, strided")


def test_a_finding_marks_its_locations_and_its_fix_applies(explorer):
    small = UPDATE.replace("1024", "16").replace("@update", "@small")
    explorer.replace_text(small + UPDATE)
    expect(explorer.findings.locator(".cost")).to_have_text(["4096 B", "64 B"])
    explorer.findings.first.click()
    for role in ("definition", "write", "read"):
        expect(get_texts(explorer.source, f".noted.role-{role}")).to_have_text("%old")
    expect(explorer.page.locator(".locations")).to_contain_text("write line 9")
    explorer.get_button("Apply fix").first.click()
    expect(explorer.summary).to_contain_text("1 copy (64 B)")
    explorer.page.keyboard.press("ControlOrMeta+z")
    expect(explorer.summary).to_contain_text("2 copies")


def test_the_memory_charts_show_what_the_api_reports(blank, server):
    explorer = blank.visit(f"{server.url}/#example=shared-destination")
    program = (EXAMPLES / "shared-destination.mlir").read_text()
    for chart, optimize in zip(explorer.open_charts(), ("false", "true"), strict=True):
        answer = server.post(f"/v1/bufferize?deallocate&optimize={optimize}", program).json()
        (function,) = answer["report"]["functions"]
        expect(chart.locator(".band")).to_have_count(len(function["buffers"]))
        peak = chart.locator(".peak")
        expect(peak).to_have_text(f"peak {function['peak_bytes'] / 1000:.1f} kB")
        top = min(band.bounding_box()["y"] for band in chart.locator(".band").all())
        line = peak.bounding_box()
        assert top == pytest.approx(line["y"] + line["height"], abs=3)  # The strokes.
    explorer.page.locator(".plot").first.press("ArrowRight")
    caption = explorer.page.locator("#memory-caption")
    expect(caption).to_contain_text("65536 B, allocated for line 8")
    explorer.page.keyboard.press("Enter")
    expect(get_texts(explorer.source, ".linked")).to_contain_text("tensor.empty")


def test_copies_that_no_finding_lists_are_explained(blank, server):
    explorer = blank.visit(f"{server.url}/#example=tiled-loop")
    expect(explorer.summary).to_contain_text("1 self-copy")
    expect(explorer.open_charts()[0]).to_contain_text("1 copy")
    expect(explorer.page.locator("#memory-caption")).to_contain_text("the caller can free")


def test_the_menu_of_functions_starts_with_the_largest_and_is_bounded(explorer):
    sizes = range(1, 211)
    explorer.replace_text(
        "".join(UPDATE.replace("1024", str(n)).replace("@update", f"@f{n}") for n in sizes)
    )
    explorer.open_charts()
    menu = explorer.page.get_by_label("Function", exact=True)
    expect(menu).to_have_value("@f210")
    expect(menu.locator("option").last).to_contain_text("10 others")


def test_the_options_are_those_of_the_schema(explorer):
    explorer.get_option("buffer_alignment").fill("128")
    names = explorer.page.locator("#option-fields code:first-child:not(small *)")
    assert set(names.all_text_contents()) == set(OPTION_SPECS) - {"detail"}
    expect(explorer.output).to_contain_text("alignment = 128")
    explorer.get_option("buffer_alignment").fill("3")
    expect(explorer.page.get_by_role("alert")).to_contain_text("power of two")
    explorer.get_button("Reset").click()
    expect(explorer.output).to_contain_text("alignment = 64")


LESSONS = {
    "shared-destination": "read-after-write",
    "tiled-loop": "No copies",
    "constant": "read-only-buffer",
    "dynamic-loop": "dynamic",
    "call-layout": "call-layout",
    "miscompile": "global-load-outlives-store",
    "rejected-loop": "yield-not-equivalent",
    "transpose": "materialized-transpose",
    "unknown-ops": "unknown-op",
    "source-lines": "model.py:9",
    "passes": "+1 copy",
    "regression": "1 copy added",
    "arena": "at the lower bound",
    "update": "read-after-write",
}


def test_each_example_shows_its_finding(explorer):
    menu = json.loads((STATIC_DIRECTORY / "examples.json").read_text())
    assert {example["name"] for example in menu} == set(LESSONS)
    for name, lesson in LESSONS.items():
        explorer.page.get_by_label("Examples").select_option(name)
        expect(explorer.page).to_have_url(re.compile(f"#example={name}$"))
        explorer.wait_until_idle()
        expect(explorer.page.get_by_role("tabpanel")).to_contain_text(lesson)
        is_rejected = name in ("rejected-loop", "unknown-ops")
        expect(explorer.page.get_by_role("alert")).to_have_count(int(is_rejected))


def test_files_come_in_and_results_go_out(explorer, server):
    explorer.open_file(EXAMPLES / "constant.mlir")
    answer = server.post("/v1/bufferize", (EXAMPLES / "constant.mlir").read_text()).json()
    assert explorer.download("Download the buffer IR") == ("constant.bufferized.mlir", answer["ir"])
    report = json.loads(explorer.download("Download the report")[1])
    assert report["summary"] == answer["report"]["summary"]
    transfer = explorer.page.evaluate_handle(
        "s => { const t = new DataTransfer(); t.items.add(new File([s], 'd.mlir')); return t }",
        UPDATE.replace("\n", "\r\n"),
    )
    explorer.source.locator(".cm-content").dispatch_event("drop", {"dataTransfer": transfer})
    expect(explorer.output).to_contain_text("@update")
    assert explorer.download("Download the tensor IR") == ("d.mlir", UPDATE)


def test_a_file_that_is_not_text_leaves_the_program_alone(explorer):
    bytecode = {"name": "a.mlirbc", "mimeType": "", "buffer": b"ML\xefR\x0d"}
    explorer.page.set_input_files("#file", bytecode)
    expect(explorer.page.locator("#toast")).to_contain_text("a.mlirbc is not UTF-8")
    assert explorer.download("Download the tensor IR")[1] == UPDATE


def test_verify(explorer):
    verdict = explorer.page.locator("#verdict h3")
    explorer.get_button("Verify").click()
    expect(verdict).to_have_text("Equivalent")
    explorer.replace_text(BROKEN)
    expect(verdict).to_have_count(0)
    explorer.get_button("Run both").click()
    expect(verdict).to_have_text("Could not tell")


def test_a_link_carries_the_state(explorer, server):
    program = "// é 😀\n" + UPDATE.replace("1024", "16")
    explorer.replace_text(program)
    explorer.get_option("cleanup").check()
    link = explorer.read_copied_text("Copy link")
    assert link.startswith(f"{server.url}/#state=")
    explorer.page.goto("about:blank")
    explorer.visit(link)
    assert explorer.download("Download the tensor IR")[1] == program
    expect(explorer.get_option("cleanup")).to_be_checked()
    explorer.page.goto(link[:-20])
    expect(explorer.page.locator("#toast")).to_contain_text("damaged")


def test_with_a_token_and_as_curl(blank):
    with start_service(token="open-sesame") as server:
        page = blank.page
        page.goto(server.url)
        page.get_by_label("Token", exact=True).fill("wrong")
        page.keyboard.press("Enter")
        expect(page.locator("#token-refused")).to_be_visible()
        page.get_by_label("Token", exact=True).fill("open-sesame")
        page.keyboard.press("Enter")
        expect(blank.summary).to_contain_text("1 copy")
        blank.replace_text(UPDATE.replace("@update", "@\"$(echo MLIR) 'it'\""))
        blank.get_option("buffer_alignment").fill("128")
        command = blank.wait_until_idle().read_copied_text("Copy as curl")
        assert "open-sesame" not in command + page.url
        printed = subprocess.check_output(
            ["sh", "-c", command], env=create_environment(token="open-sesame")
        )
        assert json.loads(printed)["ir"] == blank.download("Download the buffer IR")[1]
        assert "alignment = 128" in json.loads(printed)["ir"]


def test_the_keyboard_alone_reaches_a_value_a_fix_and_the_charts(explorer):
    page, keys = explorer.page, explorer.page.keyboard

    def press_tab_until(selector):
        for _ in range(40):
            keys.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab never reaches {selector}")

    press_tab_until("#source .cm-content")
    for key in ("ArrowDown", "ArrowDown", "Home", "ArrowRight", "ArrowRight", "ArrowRight"):
        keys.press(key)
    expect(page.locator("#inspector h3")).to_contain_text(re.compile("%old|%new"))
    press_tab_until(".finding")
    keys.press("Enter")
    press_tab_until(".apply")
    keys.press("Enter")
    expect(explorer.summary).to_contain_text("0 copies")
    press_tab_until("[role=tab]")
    keys.press("ArrowRight")
    expect(page.locator("#charts .band").first).to_be_visible()


def test_light_dark_and_narrow(explorer):
    page, body = explorer.page, explorer.page.locator("body")
    white = "rgb(255, 255, 255)"
    expect(body).to_have_css("background-color", white)
    page.emulate_media(color_scheme="dark")
    expect(body).not_to_have_css("background-color", white)
    explorer.get_button("Light / dark").click()
    expect(body).to_have_css("background-color", white)
    page.set_viewport_size({"width": 360, "height": 740})
    explorer.findings.first.click()
    for show in (lambda: None, explorer.open_charts, lambda: explorer.get_option("cleanup")):
        show()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert explorer.source.bounding_box()["y"] < explorer.output.bounding_box()["y"]


def check_hostile_text(explorer):
    explorer.findings.first.click()
    expect(get_texts(explorer.source, ".out-of-place")).to_have_text("%t")
    expect(explorer.page.locator(".locations")).to_contain_text(MARKUP)
    explorer.open_charts()
    expect(explorer.page.locator("#memory-function")).to_contain_text(MARKUP)
    expect(explorer.page.locator("img[src=x]")).to_have_count(0)


def test_users_text_stays_text_under_a_strict_policy(explorer, server):
    policy = server.get("/").headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'; script-src 'self';")
    assert "unsafe" not in policy
    with pytest.raises(Exception, match="TrustedHTML"):
        explorer.page.evaluate("document.body.innerHTML = '<b>'")
    explorer.replace_text(HOSTILE)
    check_hostile_text(explorer.wait_until_idle())
    assert server.get("/explorer/missing.js").status == 404


def test_the_saved_file_is_the_same_view_read_only(blank, tmp_path):
    requests = []
    blank.page.on("request", lambda request: requests.append(request.url))
    url = write_standalone_page(tmp_path, HOSTILE)
    explorer = blank.visit(url)
    explorer.get_line(explorer.output, "memref.load").hover()
    expect(get_texts(explorer.source, ".linked")).to_contain_text("tensor.extract")
    check_hostile_text(explorer)
    explorer.replace_text("gone")
    assert explorer.download("Download the tensor IR")[1] == HOSTILE
    expect(explorer.page.locator(".apply, #verify, #options")).to_have_count(0)
    assert [item for item in requests if not item.startswith(("data:", "blob:"))] == [url]


def test_the_saved_file_shows_the_analysis_when_the_rewrite_fails(blank, tmp_path):
    program = UPDATE.replace("  return", '  "my.op"(%new) : (tensor<1024xf32>) -> ()\n  return')
    explorer = blank.visit(write_standalone_page(tmp_path, program))
    expect(explorer.page.get_by_role("alert")).to_contain_text("Line 5")
    expect(explorer.findings.last).to_be_visible()


@needs_shared
def test_bert(explorer):
    explorer.open_file(SHARED / "models" / "bert_base.mlir")
    assert 0 < explorer.findings.count() < 20
    explorer.findings.first.click()
    explorer.get_button("Next").click()
    expect(get_texts(explorer.source, ".noted.role-write")).to_be_in_viewport()
    expect(get_texts(explorer.output, ".linked").first).to_be_in_viewport()
    assert explorer.open_charts()[0].locator(".band").count() > 100


# Concurrent requests reach `page.route` in any order, and without their blob bodies.
DELAY_FULL_REPORT = """() => {
  const { promise, resolve } = Promise.withResolvers();
  const send = window.fetch;
  window.sendDelayedRequest = resolve;
  window.fetch = async (path, settings) => {
    if ((await new Response(settings?.body).json()).options.detail === "full") await promise;
    return send(path, settings);
  };
}"""


def test_a_large_program_shows_its_result_before_its_details(explorer, tmp_path):
    page = explorer.page
    page.evaluate(DELAY_FULL_REPORT)
    (tmp_path / "large.mlir").write_text(UPDATE.replace("1024", "16") + f"// {'.' * 97}\n" * 20_000)
    page.set_input_files("#file", tmp_path / "large.mlir")
    expect(explorer.summary).to_contain_text("1 copy (64 B)")
    explorer.findings.first.click()
    expect(get_texts(explorer.source, ".out-of-place")).to_have_count(0)
    page.evaluate("sendDelayedRequest()")
    expect(get_texts(explorer.source, ".out-of-place")).to_have_text("%old")
    expect(get_texts(explorer.source, ".noted")).to_have_count(3)
    expect(get_texts(explorer.output, ".linked")).to_have_count(3)
    expect(explorer.get_button("Apply fix").first).to_be_visible()
    report = json.loads(explorer.download("Download the report")[1])
    assert report["operands"]
    assert report["findings"][0]["fixes"][0]["safe"]


def test_a_long_program_draws_only_what_is_in_view(explorer, tmp_path):
    row, steps = "tensor<64xf32>", 10_000
    lines = [f"func.func @long(%t0: {row}, %x: f32, %i: index) -> {row} {{"]
    lines += [f"  %t{n + 1} = tensor.insert %x into %t{n}[%i] : {row}" for n in range(steps)]
    (tmp_path / "long.mlir").write_text("\n".join([*lines, f"  return %t{steps} : {row}", "}"]))
    explorer.open_file(tmp_path / "long.mlir")
    explorer.source.locator(".cm-content").press("ControlOrMeta+End")
    explorer.get_line(explorer.source, "return").get_by_text(f"%t{steps}").click()
    expect(explorer.page.locator("#inspector")).to_contain_text(f"and {steps - 40} more")
    expect(get_texts(explorer.output, ".linked")).to_be_in_viewport()
    assert explorer.page.locator("*").count() < 10_000

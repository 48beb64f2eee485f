"""The explorer's views of source lines, passes, comparisons and arenas, live and saved."""

import re

import pytest
from helpers.explorer import BROKEN, EXAMPLES, HOSTILE, MARKUP, UPDATE, write_standalone_page
from playwright.sync_api import expect

DUMPS = (EXAMPLES / "dumps" / "passes.mlir").read_text()
ARENA = (EXAMPLES / "arena.mlir").read_text()
SMALL_UPDATE = UPDATE.replace("1024", "16").replace("@update", "@small")


@pytest.fixture(params=["live", "saved"])
def show_program(request, blank, server, tmp_path):
    """Return a function that shows a program in the service's page, or in a saved page."""

    def open_program(text):
        path = tmp_path / "program.mlir"
        path.write_text(text)
        if request.param == "saved":
            return blank.visit(write_standalone_page(tmp_path, path))
        return blank.visit(server.url).open_file(path)

    return open_program


def add_write_location(program, location):
    return re.sub(r"tensor\.insert .*", lambda match: f"{match[0]} loc({location})", program)


def get_linked_line(explorer):
    return explorer.source.locator(".cm-content .linked")


def test_copies_are_totaled_by_source_line(show_program):
    call_stack = 'callsite("/lib/site-packages/nn.py":3:1 at "project/net.py":7:2)'
    explorer = show_program(
        add_write_location(SMALL_UPDATE, '"project/net.py":7:9')
        + add_write_location(UPDATE, call_stack)
        + add_write_location(SMALL_UPDATE.replace("@small", "@other"), '"project/net.py":20:1')
        + UPDATE.replace("@update", "@unattributed").replace("1024", "8")
    )
    expect(explorer.findings.first.locator(".origin")).to_have_text("net.py:7")
    panel = explorer.open_tab("Source lines")
    expect(panel.locator(".cost")).to_have_text(["4160 B", "64 B"])
    expect(panel.locator(".message")).to_have_text(["project/net.py:7", "project/net.py:20"])
    expect(panel).to_contain_text("1 other copy has no source location")
    panel.locator(".finding").first.click()
    expect(panel.locator(".locations")).to_contain_text("write line 9")
    expect(explorer.source.locator(".note .role-write .origin")).to_have_text("net.py:7")
    panel.locator("summary").click()
    expect(panel.get_by_text("/lib/site-packages/nn.py:3")).to_be_visible()
    explorer.get_button("Next").click()
    expect(panel.locator(".locations")).to_contain_text("write line 3")


def test_a_tab_without_data_is_hidden(blank, server):
    explorer = blank.visit(f"{server.url}/#example=passes")
    expect(explorer.page.get_by_role("tabpanel", name="Passes")).to_be_visible()
    explorer.replace_text(UPDATE)
    tabs = explorer.page.get_by_role("tab")
    expect(tabs).to_have_text(["Findings 1", "Memory", "Arena", "Compare", "Verify"])
    expect(explorer.findings.first).to_be_visible()


def test_the_timeline_names_the_pass_that_added_a_copy(show_program):
    explorer = show_program(DUMPS)
    expect(explorer.findings.first).to_contain_text("added by cse")
    expect(get_linked_line(explorer)).to_contain_text("eliminate-empty-tensors")
    rows = explorer.open_tab("Passes").locator("tbody tr")
    expect(rows.locator("td:nth-child(3)")).to_have_text(["0", "1", "1"])
    expect(rows.locator("td:last-child")).to_have_text(["", "+1 copy (65536 B)", "same IR"])
    expect(rows.last).to_have_attribute("aria-current", "true")
    rows.first.click()
    expect(explorer.get_line(explorer.source, "After Canonicalizer")).to_be_in_viewport()


def test_a_row_of_the_timeline_opens_its_snapshot(blank, server):
    explorer = blank.visit(f"{server.url}/#example=passes")
    explorer.get_button("canonicalize").press("Enter")
    expect(explorer.summary).to_contain_text("0 copies")
    expect(explorer.page.locator("#reported-dump")).to_have_text("dump 1, after canonicalize")
    expect(explorer.page.locator("[aria-current] button")).to_be_focused()
    explorer.page.keyboard.press("ControlOrMeta+z")
    expect(explorer.summary).to_contain_text("1 copy")


def test_a_snapshot_does_not_outlive_its_file(blank, server):
    explorer = blank.visit(f"{server.url}/#example=passes")
    explorer.get_button("cse").click()
    explorer.replace_text(UPDATE)
    explorer.get_button("Reset the snapshot").click()
    expect(explorer.summary).to_contain_text("1 copy (4096 B)")
    explorer.open_file(EXAMPLES / "dumps" / "passes.mlir").open_tab("Passes")
    explorer.get_button("cse").click()
    explorer.open_file(EXAMPLES / "update.mlir")
    expect(explorer.page.get_by_role("alert")).to_have_count(0)


def test_a_long_timeline_with_an_invalid_last_dump(show_program):
    header = "// -----// IR Dump After Broken (broken) //----- //\n"
    last_dump = DUMPS[DUMPS.rindex("// -----// IR Dump") :]
    explorer = show_program(DUMPS + last_dump * 12 + header + f"module {{\n{BROKEN}}}\n")
    expect(explorer.page.get_by_role("alert")).to_contain_text("Shown as with snapshot=15")
    expect(explorer.output).to_contain_text("memref.copy")
    rows = explorer.open_tab("Passes").locator("tbody tr")
    expect(rows).to_have_count(16)
    expect(rows.last).to_contain_text("%missing")
    explorer.page.get_by_label("Only the passes that change a cost").check()
    expect(rows.locator("td:first-child")).to_have_text(["1", "2", "15", "16"])


def test_a_comparison_follows_typing(explorer):
    panel = explorer.open_tab("Compare")
    explorer.get_button("Use this program as the baseline").click()
    expect(panel.locator(".totals p")).to_have_text("Not worseNo copy differs")
    explorer.replace_text(SMALL_UPDATE + UPDATE.replace("%old", "%renamed"))
    expect(panel.locator(".totals p")).to_have_text("Worse1 copy added")
    expect(panel.locator(".totals dd").first).to_have_text("1 → 2")
    expect(panel.locator(".cost")).to_have_text(["+64 B"])
    panel.locator(".finding").click()
    expect(explorer.source.locator(".noted.role-write")).to_have_text("%old")

    explorer.get_button("Swap").click()
    expect(panel.locator(".totals p")).to_have_text("Not worse1 copy removed")
    panel.locator(".finding").click()
    expect(panel.locator(".excerpts")).to_contain_text("into %old[%i] : tensor<16xf32>")
    expect(explorer.source.locator(".noted")).to_have_count(0)
    explorer.get_button("Clear").click()
    expect(panel).to_contain_text("Choose a baseline")
    explorer.page.keyboard.press("ControlOrMeta+z")
    expect(panel.locator(".totals p")).to_have_text("Not worse1 copy removed")


def choose_baseline(explorer, name, text):
    file = {"name": name, "mimeType": "", "buffer": text.encode()}
    explorer.page.set_input_files("#baseline-file", file)


def test_a_baseline_file_is_compared_and_shared(explorer):
    panel = explorer.open_tab("Compare")
    choose_baseline(explorer, "broken.mlir", BROKEN)
    expect(panel).to_contain_text("The comparison failed: in the baseline")
    choose_baseline(explorer, "old.mlir", UPDATE.replace("1024", "16"))
    expect(panel.locator(".finding")).to_contain_text("(was 64 B)")
    assert "16xf32" not in explorer.read_copied_text("Copy as curl")
    link = explorer.read_copied_text("Copy link")
    explorer.page.goto("about:blank")
    panel = explorer.visit(link).open_tab("Compare")
    expect(panel).to_contain_text("Baseline: old.mlir")
    expect(panel.locator(".totals p")).to_have_text("Worse1 copy resized")


def test_the_arena_chart_draws_the_reported_plan(show_program, server):
    (function,) = server.post("/v1/bufferize?arena", ARENA).json()["report"]["functions"]
    placed = [buffer for buffer in function["buffers"] if buffer["offset"] is not None]
    step_count = max(buffer["freed_at_step"] for buffer in placed) + 1
    explorer = show_program(ARENA)
    panel = explorer.open_tab("Arena")
    lower_bound = function["arena_lower_bound_bytes"]
    expect(panel.locator(".peak")).to_have_text(f"lower bound {lower_bound / 1000:.1f} kB")
    plot = panel.locator(".plot")
    box = plot.bounding_box()
    assert len(placed) == 5
    for buffer in placed:
        step = (buffer["allocated_at_step"] + buffer["freed_at_step"] + 1) / 2
        offset = buffer["offset"] + buffer["bytes"] / 2
        y = box["height"] * (1 - offset / function["arena_bytes"])
        plot.click(position={"x": box["width"] * step / step_count, "y": y})
        caption = f"at offset {buffer['offset']}, for line {buffer['line']}"
        expect(panel.locator("#arena-caption")).to_contain_text(caption)
        expect(get_linked_line(explorer)).to_have_text(ARENA.splitlines()[buffer["line"] - 1])
    expect(panel.locator("#heap-buffers")).to_contain_text("it is returned")
    panel.locator("#heap-buffers button").click()
    expect(get_linked_line(explorer)).to_contain_text("%sum2_empty = ")


def test_an_arena_of_ten_thousand_buffers_stays_responsive(explorer):
    page, buffer_count = explorer.page, 10_000

    def enlarge_plan(route):
        result = route.fetch().json()
        (function,) = result["report"]["functions"]
        function["arenas"][0] |= {"bytes": 6400, "lower_bound_bytes": 3200}
        function["buffers"] = [
            function["buffers"][0]
            | {"bytes": 64, "offset": index % 100 * 64, "arena": 0, "line": 2}
            | {"allocated_at_step": 2 * index, "freed_at_step": 2 * index + 99}
            for index in range(buffer_count)
        ]
        route.fulfill(json=result)

    page.route("**/v1/bufferize", enlarge_plan)
    panel = explorer.open_tab("Arena")
    expect(panel).to_contain_text("10,000 buffers")
    expect(panel).to_contain_text("3200 B (100.0%) over the lower bound")
    assert panel.locator("*").count() < 100
    plot, first_step = panel.locator(".plot"), panel.locator(".axis > span").first
    milliseconds_per_move = plot.evaluate("""plot => {
        const { left, top } = plot.getBoundingClientRect(), start = performance.now();
        for (let n = 0; n < 200; n++) {
            const position = { clientX: left + n, clientY: top + n / 2 };
            plot.dispatchEvent(new PointerEvent("pointermove", position));
        }
        return (performance.now() - start) / 200;
    }""")
    assert milliseconds_per_move < 50
    width = plot.bounding_box()["width"]
    start, end = ({"x": width * fraction, "y": 50} for fraction in (0.5, 0.6))
    plot.drag_to(plot, source_position=start, target_position=end)
    assert int(first_step.text_content().removeprefix("step ")) == pytest.approx(10_050, abs=50)
    explorer.get_button("Zoom out").click()
    expect(first_step).to_have_text("step 0")
    explorer.summary.hover()
    for key in ("ArrowRight", "ArrowRight", "+", "Enter"):
        plot.press(key)
    expect(panel.locator("#arena-caption")).to_contain_text("64 B at offset 64")
    expect(panel.locator(".axis > span").last).to_have_text("step 10048")
    expect(get_linked_line(explorer)).to_contain_text("tensor.splat")


def test_a_failed_arena_plan_can_be_retried(explorer):
    explorer.page.route("**/v1/bufferize", lambda route: route.abort(), times=1)
    panel = explorer.open_tab("Arena")
    explorer.get_button("Try again").click()
    expect(panel.locator("#arena-size")).to_contain_text("4096 B for 1 buffer")


def test_the_largest_buffers_at_the_peak_link_to_their_lines(show_program):
    explorer = show_program(add_write_location(UPDATE, '"net.py":7:9'))
    rows = explorer.open_charts()[0].locator(".peak-buffers tr")
    expect(rows.locator("td:first-child")).to_have_text(["4096 B", "4096 B"])
    rows.filter(has_text="net.py:7").get_by_role("button").click()
    expect(get_linked_line(explorer)).to_contain_text("tensor.insert")


def test_a_transposition_is_a_finding(show_program):
    explorer = show_program((EXAMPLES / "transpose.mlir").read_text())
    expect(explorer.summary).to_contain_text("0 copies1.0 MB moved")
    explorer.findings.filter(has_text="materialized-transpose").click()
    expect(get_linked_line(explorer)).to_contain_text("linalg.transpose")
    expect(explorer.page.locator("#findings .body")).to_contain_text("optimize")


def test_a_rejected_loop_is_the_first_finding(show_program):
    explorer = show_program((EXAMPLES / "rejected-loop.mlir").read_text())
    alert = explorer.page.get_by_role("alert")
    expect(alert).to_contain_text("Shown as with allow_return_allocs_from_loops")
    expect(explorer.output).to_contain_text("memref.alloc")
    expect(explorer.findings.first).to_contain_text("yield-not-equivalent")
    explorer.findings.first.click()
    expect(explorer.source.locator(".noted.role-yield")).to_have_text("%next")
    expect(explorer.open_charts()[0].locator(".band").first).to_be_visible()


@pytest.mark.parametrize(
    ("example", "option"),
    [("rejected-loop", "allow_return_allocs_from_loops"), ("unknown-ops", "allow_unknown_ops")],
)
def test_an_assumed_option_can_be_set(blank, server, example, option):
    explorer = blank.visit(f"{server.url}/#example={example}")
    explorer.get_button("Set the option").click()
    expect(explorer.page.get_by_role("alert")).to_have_count(0)
    expect(explorer.get_option(option)).to_be_checked()


def test_unknown_ops_show_their_guesses_and_the_lowering_command(show_program):
    frontend_program = """\
func.func @f(%t: tensor<4xf32>) -> tensor<4xf32> {
  %sum = stablehlo.add %t, %t : tensor<4xf32>
  return %sum : tensor<4xf32>
}
"""
    program = (EXAMPLES / "unknown-ops" / "program.mlir").read_text()
    explorer = show_program(program + frontend_program)
    expect(explorer.findings.locator(".cost")).to_have_text(["warning", "256 B", "guess"])
    expect(explorer.findings.last).to_contain_text("has no model, which affects 1 copy")
    explorer.findings.first.click()
    expect(explorer.page.locator(".body .command")).to_contain_text("stablehlo")


def test_an_unknown_op_on_buffers_is_listed(show_program):
    explorer = show_program("func.func @f(%a: memref<4xf32>) {\nmy.copy %a, %a\nreturn\n}")
    expect(explorer.findings).to_contain_text("is an unknown op on buffers")


def test_advice_for_the_whole_program_is_shown_once(show_program):
    program = (EXAMPLES / "shared-destination.mlir").read_text()
    second_function = program[program.index("func.func") :].replace("@mlp", "@second")
    explorer = show_program(program + second_function)
    expect(explorer.findings).to_have_count(2)
    explorer.findings.first.click()
    advice = explorer.page.locator(".fixes p", has_text="optimize")
    expect(advice).to_have_count(1)
    expect(explorer.page.locator("#advice")).to_contain_text("saves 4 copies")


def test_the_version_and_printing_options_apply(explorer):
    versions = explorer.get_option("mlir_version").locator("option")
    expect(versions).to_have_text(["0", "19", "20", "21", "22", "23", "24"])
    explorer.get_option("bufferize_function_boundaries").uncheck()
    expect(explorer.output).to_contain_text("to_tensor")
    explorer.replace_text(HOSTILE)
    explorer.get_option("mlir_version").select_option("19")
    expect(explorer.output).to_contain_text("bufferization.to_memref")
    explorer.get_option("print_generic").check()
    expect(explorer.output).to_contain_text('"memref.copy"(')


def test_users_text_stays_text_in_every_view(explorer):
    explorer.replace_text(HOSTILE)
    expect(explorer.open_tab("Source lines")).to_contain_text(MARKUP)
    expect(explorer.open_tab("Arena")).to_contain_text(MARKUP)
    panel = explorer.open_tab("Compare")
    choose_baseline(explorer, MARKUP, HOSTILE)
    explorer.replace_text(ARENA)
    panel.locator(".finding", has_text="removed").click()
    expect(panel.locator(".excerpts")).to_contain_text(MARKUP)
    expect(panel.locator("#baseline-name")).to_contain_text(MARKUP)
    expect(explorer.page.locator("img")).to_have_count(0)


@pytest.mark.parametrize("example", ["source-lines", "passes", "regression", "arena"])
def test_each_view_fits_a_narrow_window(blank, server, example):
    panel = blank.visit(f"{server.url}/#example={example}").page.get_by_role("tabpanel")
    blank.page.set_viewport_size({"width": 360, "height": 740})
    panel.locator(".finding, tbody tr, .plot").first.click()
    assert panel.evaluate("panel => panel.scrollWidth - panel.clientWidth") == 0
    assert blank.page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize("separator", [", ", ",\n"])
def test_the_saved_page_elides_constants_and_keeps_positions(blank, tmp_path, separator):
    count = 400_000
    elements = separator.join(["1.5", "2.5"] * 1000)
    program = f"""\
func.func @f(%x: f32, %i: index) -> (tensor<{count}xi8>, tensor<2000xf32>) {{
  %a = arith.constant dense<"0x{"0A0B" * (count // 2)}"> : tensor<{count}xi8> \
%b = arith.constant dense<[{elements}]> : tensor<2000xf32> \
%c = tensor.insert %x into %b[%i] : tensor<2000xf32> loc("net.py":2:999999)
  return %a, %c : tensor<{count}xi8>, tensor<2000xf32>
}}
"""
    explorer = blank.visit(write_standalone_page(tmp_path, program))
    assert (tmp_path / "p.html").stat().st_size < 2 * count
    expect(explorer.page.locator("#status")).to_contain_text("2 large constants elided")
    expect(explorer.output).to_contain_text("dense_resource<__elided__>")
    explorer.findings.first.click()
    expect(explorer.source.locator(".noted.role-write")).to_have_text("%b")
    expect(explorer.source.locator(".cm-content .out-of-place")).to_have_text("%b")

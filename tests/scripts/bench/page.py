"""Times the explorer in Chromium at two sizes, 10x apart: opening a file, and then each tab."""

import shutil
import time
from collections import defaultdict

from helpers.explorer import QUIET_FLAGS, Explorer
from playwright.sync_api import expect, sync_playwright
from scripts.bench import feature_shapes, shapes
from scripts.bench.growth import MAX_GROWTH

SIZE = 6_000
COMMON_TABS = ["Memory", "Arena", "Compare"]
TABS_BY_SHAPE = {
    shapes.generate_mixed_ops: COMMON_TABS,
    feature_shapes.generate_small_functions: COMMON_TABS,
    feature_shapes.generate_live_buffers: COMMON_TABS,
    feature_shapes.generate_llvm19_ops: [],
    feature_shapes.generate_opaque_chain: [],
    feature_shapes.generate_located_copies: ["Source lines", "Compare"],
    feature_shapes.generate_named_module_dumps: ["Passes"],
}


def show_tab(explorer, name):
    panel = explorer.open_tab(name)
    if name == "Compare":
        explorer.get_button("Use this program as the baseline").click()
        expect(panel.locator(".totals p")).to_contain_text("Not worse")
    expect(explorer.page.locator("[aria-busy=true]")).to_have_count(0)


def measure_steps(browser, url, path, tabs):
    """Yield the name and the seconds of each step, on a new page."""
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        explorer = Explorer(context.new_page()).visit(url)
        for step in ["open", *tabs]:
            start = time.perf_counter()
            if step == "open":
                explorer.open_file(path)
            else:
                show_tab(explorer, step)
            yield step, time.perf_counter() - start


def measure_page(harness):
    chromium = shutil.which("chromium")
    if chromium is None:
        print("SKIPPED, since chromium is not on PATH: the explorer")
        return
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET_FLAGS)
        for shape, tabs in TABS_BY_SHAPE.items():
            seconds_by_step = defaultdict(list)
            for size in (SIZE // 10, SIZE):
                path = harness.write_program(shape, size)
                for step, seconds in measure_steps(browser, harness.server.url, path, tabs):
                    seconds_by_step[step].append(seconds)
            for step, (small, large) in seconds_by_step.items():
                harness.print_row(
                    f"{shapes.get_shape_name(shape)}: {step}",
                    f"page {small * 1e3:5.0f} {large * 1e3:6.0f} ms {large / small:4.1f}x",
                    large / small <= MAX_GROWTH,
                )

"""How soon the interactive page answers a click, in headless Chromium.

A click is timed from the mouse's event until the next frame has been painted. Its states come from
one draw of the network, so the evidence is possible.
"""

import shutil
import statistics
import tempfile
from pathlib import Path

from harness import duration, parser, print_header, print_row, print_versions, timed
from playwright.sync_api import sync_playwright

import pgmio
from pgmio.core.text import byte_size

NETWORKS = ["alarm", "hepar2", "andes"]
CLICKS = 20
# A task that is posted from a frame's callback runs once that frame is painted.
STOPWATCH = """addEventListener("click", (event) => {
    window.lap = new Promise((done) => requestAnimationFrame(() => {
        setTimeout(() => done((performance.now() - event.timeStamp) / 1000));
    }));
});"""


def measure(browser, model, path):
    pgmio.save(model, path)
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.add_init_script(STOPWATCH)
    opening, _ = timed(lambda: (page.goto(path.as_uri()), page.wait_for_selector(".node")))
    page.wait_for_timeout(500)  # nobody clicks before they have seen the page
    draw, laps = pgmio.Engine(model).sample(1).to_pylist()[0], []
    for v, name in list(enumerate(draw))[:: max(len(draw) // CLICKS, 1)][:CLICKS]:
        state = model.variables[name].index(draw[name])
        page.locator(".node").nth(v).locator(".state").nth(state).click(delay=80)
        laps.append(page.evaluate("window.lap"))
    assert page.locator(".finding").count() == len(laps)
    page.close()
    times = map(duration, (opening, statistics.median(laps), max(laps)))
    return len(draw), byte_size(path.stat().st_size), *times


def main():
    arguments = parser(__doc__, NETWORKS).parse_args()
    with sync_playwright() as driver, tempfile.TemporaryDirectory() as scratch:
        program = shutil.which("chromium")
        browser = driver.chromium.launch(executable_path=program, args=["--disable-gpu"])
        print_versions("playwright")
        print(f"Chromium {browser.version}")
        print_header("network", "variables", "page", "opens in", "median click", "slowest click")
        for name in arguments.only:
            model = pgmio.load(arguments.folder / "models" / "bnlearn" / f"{name}.bif.gz")
            print_row(name, *measure(browser, model, Path(scratch, f"{name}.html")))


if __name__ == "__main__":
    main()

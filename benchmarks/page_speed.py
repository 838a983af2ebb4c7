"""From a key press to the next item on the screen, and to the label being on disk, for a small and a large pool."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

SIZES, PRESSES, CLASSES = (1_000, 100_000), 200, 10
PAUSE_MILLISECONDS = 400  # the page takes a press within 350 for a slip

# Times both from the key's own event. The item counts as shown once a frame with it has been painted.
STOPWATCH = """() => {
  const shown = () => document.querySelector("article.item")?.dataset.id;
  const until = (isMet) => new Promise((resolve) => {
    const observer = new MutationObserver(() => isMet() && (observer.disconnect(), resolve()));
    observer.observe(document.body, { childList: true, subtree: true });
  });
  const painted = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  window.times = [];
  addEventListener("keydown", ({ timeStamp }) => {
    const [before, elapsed] = [shown(), () => performance.now() - timeStamp];
    const next = until(() => shown() && shown() !== before).then(painted).then(elapsed);
    const saved = until(() => document.getElementById("saved").textContent === "Saved").then(elapsed);
    times.push(Promise.all([next, saved]));
  }, true);
}"""


def write_pool(folder, size):
    rng = np.random.default_rng(0)
    y, x = rng.integers(CLASSES, size=size), rng.standard_normal((size, 384), dtype=np.float32)
    np.savez(folder / "pool.npz", x=x + rng.standard_normal((CLASSES, 384), dtype=np.float32)[y], ids=np.arange(size))
    (folder / "classes.txt").write_text("\n".join(map(str, range(CLASSES))))
    return y


def measure(browser, folder, size):
    """Milliseconds [presses, 2], and the share of the items that the model chose in time."""
    truth = write_pool(folder, size)
    command = [sys.executable, "-m", "fewlabel", "label", "pool.npz", "--classes", "classes.txt", "--no-browser"]
    with subprocess.Popen([*command, "--port", "0"], cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            page = browser.new_page()
            page.goto(link := server.stdout.readline().split()[2])
            page.wait_for_selector(".advice", timeout=300_000)
            page.evaluate(STOPWATCH)
            for _ in range(PRESSES):
                item = page.locator("body:not([data-fresh]) article.item").get_attribute("data-id")
                page.keyboard.press(str(truth[int(item)]))
                page.wait_for_timeout(PAUSE_MILLISECONDS)
            times = np.array(page.evaluate("Promise.all(times)"))
            key = page.request.get(f"{link}api/pool").json()["key"]
            labels = page.request.get(f"{link}api/{key}/download/labels.csv").text()
            page.close()
            return times, labels.count("auto: ") / PRESSES
        finally:
            server.terminate()


if __name__ == "__main__":
    medians = []
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=os.getenv("FEWLABEL_CHROMIUM") or shutil.which("chromium")
        )
        for size in SIZES:
            with tempfile.TemporaryDirectory() as folder:
                times, chosen = measure(chromium, Path(folder), size)
            (shown, saved), (slow_shown, slow_saved) = np.percentile(times, [50, 95], axis=0)
            medians.append(shown)
            print(
                f"{size:,}: next item in {shown:.0f} ms (95th percentile {slow_shown:.0f}), "
                f"on disk in {saved:.0f} ms ({slow_saved:.0f}); the model chose {chosen:.0%} of the items",
                flush=True,
            )
    print(f"The large pool takes {medians[1] / medians[0]:.2f}x as long")

"""How quickly the app answers in a real browser, on generated photos. Run it on a quiet machine:

python -m benchmarks.app_speed [TIMES]
"""

import os
import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from countpipe.app.sample import bean_photo
from countpipe_tests.support.app import Person, app_command, write_beans
from countpipe_tests.support.browser import browser_page

TWO_MEGAPIXELS, FIFTY_MEGAPIXELS = (1632, 1224), (8160, 6120)
SECONDS_TO_DRAW_A_BOX = 1.5
IS_COUNTED = """(examples) => document.querySelector(".method")?.textContent.startsWith(`By ${examples} `)
    && !document.querySelector("#check").disabled"""
TIME_FRAMES = """async (frames) => {
    const [canvas, times] = [document.querySelector("#canvas"), []];
    for (let frame = 0; frame < frames; frame++) {
        const deltaY = frame < frames / 2 ? -20 : 20;
        canvas.dispatchEvent(new WheelEvent("wheel", { deltaY, clientX: 600 + frame, clientY: 400 }));
        times.push(await new Promise(requestAnimationFrame));
    }
    return times.slice(1).map((time, frame) => time - times[frame]);
}"""


def write_photos(few, many):
    """Twelve photos, and 10,000 links to the first: opening a folder reads only names and sizes."""
    layouts = write_beans(few, {f"{number}.jpg": 150 for number in range(12)}, TWO_MEGAPIXELS)
    many.mkdir()
    for number in range(10_000):
        os.link(few / "0.jpg", many / f"{number}.jpg")
    return layouts["0.jpg"]


def opening(page, folder, home):
    started = time.perf_counter()
    with app_command(folder, home=home) as (_, url):
        page.goto(url)
        page.wait_for_function("() => document.querySelector('#hint').textContent")
        return {"From the command to the first of 10,000 photos on screen": time.perf_counter() - started}


def counting(page, folder, beans, home):
    """Boxes are drawn at a person's pace. The fifth comes when the rest of the folder is being counted."""
    with app_command(folder, home=home) as (_, url):
        page.goto(url)
        (person := Person(page, TWO_MEGAPIXELS)).waits_for_photo()

        def seconds_after(number, pause=SECONDS_TO_DRAW_A_BOX):
            time.sleep(pause)
            person.box(beans[number - 1].box)
            started = time.perf_counter()
            page.wait_for_function(IS_COUNTED, arg=number)
            return time.perf_counter() - started

        first, _, third, changed = map(seconds_after, (1, 2, 3, 4))
        return {
            "From the first box to its count, which encodes a photo of 2 megapixels": first,
            "From the last of three boxes to the count": third,
            "From a changed example to the count": changed,
            "The same, while the rest of the folder is being counted": seconds_after(5, pause=5),
        }


def zooming(page, folder, home):
    folder.mkdir()
    bean_photo(150, 0, TWO_MEGAPIXELS)[0].resize(FIFTY_MEGAPIXELS).save(folder / "large.jpg")
    dots = np.random.default_rng(0).uniform(0, FIFTY_MEGAPIXELS, (10_000, 2))
    (folder / "points.csv").write_text("image,object,x,y\n" + "".join(f"large.jpg,dots,{x},{y}\n" for x, y in dots))
    with app_command(folder, home=home) as (_, url):
        page.request.post(f"{url}api/collections/{folder.name}/labels", data={"checked": True})
        page.goto(url)
        (person := Person(page)).counts(10_000), person.waits_for_dots()
        frames = page.evaluate(TIME_FRAMES, 160)
    print(
        f"A frame while zooming over 10,000 dots on 50 megapixels: median {np.median(frames):.0f} ms, "
        f"95th percentile {np.percentile(frames, 95):.0f} ms"
    )


def main(times=5):
    with TemporaryDirectory() as scratch, browser_page() as page:
        root = Path(scratch)
        beans = write_photos(root / "few", root / "many")
        runs = [
            opening(page, root / "many", root / f"opening-{run}") | counting(page, root / "few", beans, root / f"{run}")
            for run in range(times)
        ]
        for name in runs[0]:
            seconds = [run[name] for run in runs]
            print(f"{name}: median {statistics.median(seconds):.2f} s, slowest of {times} {max(seconds):.2f} s")
        zooming(page, root / "large", root / "home")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""How long ``countpipe table`` takes on 20,000 Pascal VOC files of 13 boxes each."""

import os
import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

PHOTOS, BOXES_PER_PHOTO = 20_000, 13


def write_voc(folder: Path) -> None:
    """The photos are empty files, since ``table`` opens none."""
    places = random.Random(0)
    for name in ("Annotations", "JPEGImages"):
        (folder / name).mkdir()
    for number in range(PHOTOS):
        objects = "".join(
            "<object><name>cell</name><pose>Unspecified</pose><truncated>0</truncated><difficult>0</difficult>"
            f"<bndbox><xmin>{x}</xmin><ymin>9</ymin><xmax>{x + 40}</xmax><ymax>49</ymax></bndbox></object>\n"
            for x in places.sample(range(600), BOXES_PER_PHOTO)
        )
        text = f"<annotation><filename>{number}.jpg</filename>\n{objects}</annotation>"
        (folder / "Annotations" / f"{number}.xml").write_text(text)
        (folder / "JPEGImages" / f"{number}.jpg").touch()


def main() -> None:
    with TemporaryDirectory() as folder:
        write_voc(Path(folder))
        start = time.perf_counter()
        table = subprocess.check_output([sys.executable, "-m", "countpipe.cli", "table", folder], text=True)
        seconds, used = time.perf_counter() - start, os.times()
    assert table.count(f",cell,{BOXES_PER_PHOTO}\n") == PHOTOS
    print(f"{PHOTOS:,} VOC files: {seconds:.1f} s, and {used.children_user + used.children_system:.1f} CPU seconds")


if __name__ == "__main__":
    main()

"""Timing whole processes, and making inputs that nothing was tuned on."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

COUNTPIPE = Path(sys.executable).with_name("countpipe")
# A child inherits the memory peak of the process that starts it, so a small one does the starting.
_LAUNCHER = (
    "import resource, subprocess, sys; code = subprocess.call(sys.argv[1:]);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(code)"
)


class Measured(NamedTuple):
    seconds: float
    megabytes: int
    output: str


def measure(*command, **environment):
    started = time.perf_counter()
    line = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    result = subprocess.run(
        line, capture_output=True, text=True, env=os.environ | {k: str(v) for k, v in environment.items()}
    )
    if result.returncode:
        raise RuntimeError(result.stderr[-2000:])
    output, _, peak = result.stdout.rstrip().rpartition("\n")
    return Measured(time.perf_counter() - started, int(peak) // (2**20 if sys.platform == "darwin" else 2**10), output)


def python(code, *arguments, **environment):
    return measure(sys.executable, "-c", code, *arguments, **environment)


def write_large_annotations(file, megabytes=450):
    """A file shaped like instances_train2017.json: 118,287 photos, and polygons until it has the size."""
    random = np.random.default_rng(0)
    images = [{"id": n, "file_name": f"{n:012}.jpg", "width": 640, "height": 480, "license": 1} for n in range(118_287)]
    categories = [{"id": n, "name": f"thing {n}", "supercategory": "things"} for n in range(80)]
    outlines = [
        json.dumps([random.uniform(0, 480, 2 * n).round(2).tolist()], separators=(",", ":")) for n in range(8, 48)
    ]
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("w") as out:
        written = out.write(json.dumps({"images": images, "categories": categories})[:-1] + ',"annotations":[')
        for number, (image, kind) in enumerate(random.integers(0, [len(images), 3], (2_000_000, 2)).tolist()):
            labels = {"image_id": image, "category_id": (image + 7 * kind) % 80, "iscrowd": int(number % 90 == 0)}
            rest = json.dumps(labels | {"id": number, "area": 2765.14, "bbox": [199.84, 200.46, 77.71, 70.88]})
            written += out.write(f'{"," * bool(number)}{{"segmentation":{outlines[number % 40]},{rest[1:]}')
            if written > megabytes * 1e6:
                break
        out.write("]}")

"""countpipe and its peers in turn, in one run. Prints times, ratios and peak memory.

Each peer is timed in float32, its library's default, and at its best: bfloat16, or for DETR also ONNX Runtime.
"""

import csv
import json
import shutil
import sys
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchmarks.measuring import COUNTPIPE, measure, python, write_large_annotations
from countpipe.reporting.tables import Table

HERE = Path(__file__).parent
PEERS = (sys.executable, HERE / "peers.py")
PRECISIONS = ("float32", "bfloat16")
COLUMNS = ["Work", "Ours (s)", "Target", "Peer", "Peer (s)", "Ratio", "At its best (s)", "Ratio", "Peak MB of each"]

# Each script prints the seconds of the work alone, after loading its model.
OPEN_CLIP_EMBEDDING = """
import sys, time, numpy
from benchmarks.peers import OpenClip
peer, paths = OpenClip(sys.argv[1] == "bfloat16"), sys.argv[3:]
def timed(paths, batch_size, workers):
    started = time.perf_counter()
    numpy.save(sys.argv[2], peer.embed(paths, batch_size, workers).numpy())
    return time.perf_counter() - started
tries = [(size, workers) for size in (8, 32, 64) for workers in (0, 1)]
best = min(tries, key=lambda tried: timed(paths[:128], *tried))
print(timed(paths, *best), best[0])
"""
OUR_EMBEDDING = """
import sys, time, pathlib
from countpipe.encoders.runtime import image_tower
from countpipe.encoders.spec import CLIP_B32, EncoderSpec
from countpipe.encoders.store import Store, Wanted
from countpipe.files import file_digest
spec = EncoderSpec(CLIP_B32)
image_tower(spec)
started = time.perf_counter()
Store(pathlib.Path(sys.argv[1]), spec).embed(Wanted(path, file_digest(pathlib.Path(path))) for path in sys.argv[2:])
print(time.perf_counter() - started)
"""
MANY_OBJECTS = """
import sys, time, countpipe
counter = countpipe.load()
names = counter.manifest.config["names"][:80]
paths = [p for p in sys.argv[1:] if max(result.high for result in counter.count_objects(p, names).values()) < 12]
seconds = {1: 0, 80: 0}
for path in paths:
    for count in seconds:
        started = time.perf_counter()
        counter.count_objects(path, names[:count])
        seconds[count] += time.perf_counter() - started
print(seconds[80], seconds[1], len(paths))
"""
PYCOCOTOOLS_TABLE = """
import sys, collections
from pycocotools.coco import COCO
coco = COCO(sys.argv[1])
counts = collections.Counter((a["image_id"], a["category_id"]) for a in coco.anns.values() if not a["iscrowd"])
print("\\n".join(f"{coco.imgs[i]['file_name']},{coco.cats[c]['name']},{n}" for (i, c), n in counts.items()))
"""
GROWN_RUN = """
import sys
from countpipe.pipeline.launch import launch
from countpipe.pipeline.settings import Settings
settings = Settings.checked({"dataset": sys.argv[1], "models": ["mlp"], "mlp": {"epochs": 5}})
print(launch(settings).metadata["clip_embeddings"]["newly embedded"])
"""


DETR_TO_ONNX = "import sys; from benchmarks.peers import Detr; Detr().save_onnx(sys.argv[1])"
# These two print the seconds for each photo.
GROUNDING_DINO = """
import sys, time
from benchmarks.peers import GroundingDino
peer, paths = GroundingDino(sys.argv[1] == "bfloat16"), sys.argv[2:]
started = time.perf_counter()
for path in paths:
    peer.scores(path)
print((time.perf_counter() - started) / len(paths))
"""
BY_EXAMPLE = """
import sys, time, countpipe
from countpipe.progress import in_threads
counter, asked = countpipe.load(), list(zip(sys.argv[1::2], sys.argv[2::2]))
def count(question):
    return counter.count(question[0], examples=question[1].split())
count(asked[0])
started = time.perf_counter()
list(in_threads(count, asked))
print((time.perf_counter() - started) / len(asked))
"""
SECOND_NAME = """
import sys, time, countpipe
counter, seconds = countpipe.load(), {"people": 0, "chairs": 0}
counter.count_objects(sys.argv[1], seconds)
for path in sys.argv[1:]:
    look = counter.look(path)
    for name in seconds:
        started = time.perf_counter()
        look.count(name)
        seconds[name] += time.perf_counter() - started
print(seconds["chairs"], seconds["people"])
"""


def row(work, ours, peer_name="", peer=None, target="", ratio=None):
    """``peer`` has a measurement for each way to run it, the default first."""
    cells = [work, f"{ours.seconds:.3g}", target]
    if peer:
        default, best = next(iter(peer.values())), min(peer, key=lambda way: peer[way].seconds)
        cells += [peer_name, f"{default.seconds:.3g}", ratio or f"{default.seconds / ours.seconds:.1f}×"]
        at_best = [f"{peer[best].seconds:.3g} ({best})", f"{peer[best].seconds / ours.seconds:.1f}×"]
        cells += [*(at_best if len(peer) > 1 else ["", ""]), f"{ours.megabytes}, {default.megabytes}"]
    cells += [""] * (len(COLUMNS) - len(cells))
    print(*cells, sep=" | ", file=sys.stderr)
    return cells


def own_clock(measured):
    return measured._replace(seconds=float(measured.output.split()[0]))


def peer_counts(peer, name, photos, batch_size=1):
    return {precision: measure(*PEERS, peer, precision, name, batch_size, *photos) for precision in PRECISIONS}


def count(photos, *options, **environment):
    return measure(COUNTPIPE, "count", *photos, "-o", "people", *options, **environment)


def name_rows(photos, scratch):
    python(DETR_TO_ONNX, graph := scratch / "detr.onnx")
    detr = peer_counts("detr", "person", photos)
    detr["ONNX Runtime"] = measure(sys.executable, HERE / "detr_onnx.py", graph, *photos, ORT_DISABLE_TELEMETRY=1)
    if detr["ONNX Runtime"].output != detr["float32"].output:
        differing = set(detr["ONNX Runtime"].output.splitlines()) - set(detr["float32"].output.splitlines())
        print(f"DETR counts {len(differing)} photos differently in ONNX Runtime", file=sys.stderr)
    yield row(f"By name, {len(photos)} COCO photos", count(photos), "DETR-R50", detr, "≥ 10×")
    yield row(f"By name with --fast, {len(photos)} COCO photos", count(photos, "--fast"), "DETR-R50", detr, "≥ 25×")


def owl_rows(photos):
    yield row(f"By name, {len(photos)} COCO photos", count(photos), "OWL-ViT", peer_counts("owl", "person", photos))


def example_rows(data, photo_count, peer_photo_count):
    with (data / "fsc147-examples.csv").open() as file:
        asked = [(data / "fsc147/images" / line["image"], line["examples"]) for line in csv.DictReader(file)]
    asked = asked[:photo_count]
    ours = own_clock(python(BY_EXAMPLE, *chain.from_iterable(asked)))
    # Its time depends on a photo's shape alone, so a few photos stand for all.
    few = [path for path, _ in asked[:peer_photo_count]]
    peer = {precision: own_clock(python(GROUNDING_DINO, precision, *few)) for precision in PRECISIONS}
    work = f"By example, for each of {len(asked)} FSC-147 photos"
    yield row(work, ours, f"Grounding DINO, Swin-B, on {len(few)} of them", peer, "≥ 80×")


def look_rows(photos):
    measured = python(SECOND_NAME, *photos)
    second, first = (measured._replace(seconds=float(seconds)) for seconds in measured.output.split())
    work, share = f"A second name on the same look, {len(photos)} photos", f"{second.seconds / first.seconds:.1%}"
    yield row(work, second, "The first name", {"default": first}, "≤ 5%", share)

    many = python(MANY_OBJECTS, *photos[:30])
    eighty, one, used = map(float, many.output.split())
    if used:
        work, peer = f"80 names, {used:.0f} uncrowded photos", {"default": many._replace(seconds=one)}
        yield row(work, many._replace(seconds=eighty), "One name", peer, ratio=f"{eighty / one:.2f}× the time")


def suite_rows():
    yield row("The quick tests", measure(sys.executable, "-m", "pytest", "-q"), target="≤ 180 s")


def single_photo_rows(photos):
    def median(measurements):
        return sorted(measurements)[len(measurements) // 2]

    # A name that the model has not met is our slowest start: it needs the text encoder.
    ours = median([measure(COUNTPIPE, "count", "-o", "shoes", photo) for photo in photos])
    runs = [peer_counts("owl", "shoe", [photo]) for photo in photos]
    peer = {precision: median([run[precision] for run in runs]) for precision in PRECISIONS}
    yield row(f"One photo, median of {len(photos)}", ours, "OWL-ViT", peer, "≤ 3 s")


def clip_rows(photos, data, scratch):
    peer = {way: own_clock(python(OPEN_CLIP_EMBEDDING, way, scratch / "peer.npy", *photos)) for way in PRECISIONS}
    ours = own_clock(python(OUR_EMBEDDING, scratch / "store", *photos))
    batch_size = peer["float32"].output.split()[1]
    yield row(f"CLIP embedding, {len(photos)} files to the store", ours, f"open_clip, batch {batch_size}", peer)

    labels, runs = json.loads((data / "coco/annotations/instances_train2017.json").read_text()), []
    (dataset := scratch / "growing").mkdir()
    first = max(100, 2 * len(photos))
    for size in (first, first + first // 100):
        images = labels["images"][:size]
        for image in images:
            if not (copy := dataset / image["file_name"]).exists():
                shutil.copyfile(data / "coco/train2017" / copy.name, copy)
        ids = {image["id"] for image in images}
        annotations = [entry for entry in labels["annotations"] if entry["image_id"] in ids]
        (dataset / "instances.json").write_text(json.dumps(labels | {"images": images, "annotations": annotations}))
        runs.append(python(GROWN_RUN, dataset, COUNTPIPE_HOME=scratch))
    work = f"A run with 1% more photos ({runs[1].output} embedded)"
    yield row(work, runs[1], f"The first run ({runs[0].output})", {"default": runs[0]})

    ours = count(photos, "--model", "models:/growing-mlp/1", COUNTPIPE_HOME=scratch)
    peer = peer_counts("clip", "people", photos, batch_size)
    yield row(f"The MLP from the registry, {len(photos)} photos", ours, "An open_clip script", peer)


def table_rows(scratch):
    write_large_annotations(file := scratch / "large" / "instances.json")
    ours, peer = measure(COUNTPIPE, "table", file), python(PYCOCOTOOLS_TABLE, file)
    counts = {",".join(line.split(",")[:3]) for line in ours.output.splitlines()[1:]}
    assert {line for line in counts if not line.endswith(",0")} == set(peer.output.splitlines()[4:])
    yield row(f"table, {file.stat().st_size / 1e6:.0f} MB of annotations", ours, "pycocotools", {"default": peer})


def main(
    data: Path,
    only: Annotated[
        list[str] | None, typer.Option(help="name, example, look, tests, owl, single, clip or table. Repeats.")
    ] = None,
    photos: Annotated[int, typer.Option(min=1, help="How many to count. Five times as many are embedded.")] = 100,
    slow_peer_photos: Annotated[int, typer.Option(min=1, help="How many Grounding DINO is timed on.")] = 3,
):
    every_photo = sorted((data / "coco/val2017").iterdir())
    with TemporaryDirectory() as scratch:
        parts = {
            "name": name_rows(every_photo[-photos:], Path(scratch)),
            "example": example_rows(data, photos, slow_peer_photos),
            "look": look_rows(every_photo[:photos]),
            "tests": suite_rows(),
            "owl": owl_rows(every_photo[-photos:]),
            "single": single_photo_rows(every_photo[: min(3, photos)]),
            "clip": clip_rows(every_photo[: 5 * photos], data, Path(scratch)),
            "table": table_rows(Path(scratch)),
        }
        if unknown := set(only or ()) - parts.keys():
            raise typer.BadParameter(f"there is no part {unknown.pop()!r}; choose from {', '.join(parts)}")
        count(every_photo[:1])  # So that the encoder is cached.
        rows = [line for name in only or parts for line in parts[name]]
    print(Table(COLUMNS, rows).markdown())


if __name__ == "__main__":
    typer.run(main)

"""countpipe and its peers in turn, in one run, on COCO's val2017 photos. Prints ratios and peak memory."""

import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchmarks.measuring import COUNTPIPE, measure, python, write_large_annotations
from countpipe.reporting.tables import Table

PEERS = (sys.executable, Path(__file__).with_name("peers.py"))

# Each script prints the seconds of the work alone, after loading its model.
OPEN_CLIP_EMBEDDING = """
import sys, time, numpy
from benchmarks.peers import OpenClip
peer, paths = OpenClip(), sys.argv[2:]
def timed(paths, batch_size, workers):
    started = time.perf_counter()
    numpy.save(sys.argv[1], peer.embed(paths, batch_size, workers).numpy())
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


def row(work, peer_name, ours, peer):
    times = (f"{ours.seconds:.2f}", f"{peer.seconds:.2f}", f"{peer.seconds / ours.seconds:.2f}×")
    print(work, peer_name, *times, file=sys.stderr)
    return [work, peer_name, *times, ours.megabytes, peer.megabytes]


def own_clock(measured):
    return measured._replace(seconds=float(measured.output.split()[0]))


def clip_rows(photos, data, scratch):
    peer = python(OPEN_CLIP_EMBEDDING, scratch / "peer.npy", *photos)
    ours = python(OUR_EMBEDDING, scratch / "store", *photos)
    batch_size = peer.output.split()[1]
    yield row(
        f"CLIP embedding, {len(photos)} files to store",
        f"open_clip, batch {batch_size}",
        own_clock(ours),
        own_clock(peer),
    )

    labels, runs = json.loads((data / "coco/annotations/instances_train2017.json").read_text()), []
    (dataset := scratch / "growing").mkdir()
    for count in (1000, 1010):
        images = labels["images"][:count]
        for image in images:
            if not (copy := dataset / image["file_name"]).exists():
                shutil.copyfile(data / "coco/train2017" / copy.name, copy)
        ids = {image["id"] for image in images}
        annotations = [entry for entry in labels["annotations"] if entry["image_id"] in ids]
        (dataset / "instances.json").write_text(json.dumps(labels | {"images": images, "annotations": annotations}))
        runs.append(python(GROWN_RUN, dataset, COUNTPIPE_HOME=scratch))
    yield row(
        f"Run with 1% more photos ({runs[1].output} embedded)", f"the first run ({runs[0].output})", runs[1], runs[0]
    )

    ours = measure(
        COUNTPIPE, "count", *photos, "-o", "people", "--model", "models:/growing-mlp/1", COUNTPIPE_HOME=scratch
    )
    yield row(
        f"count, {len(photos)} photos, MLP from the registry",
        "open_clip script",
        ours,
        measure(*PEERS, "clip", "people", batch_size, *photos),
    )


def detector_rows(photos):
    count = (COUNTPIPE, "count", "-o", "people")
    detr, default = measure(*PEERS, "detr", "person", 1, *photos), measure(*count, *photos)
    yield row(f"count, {len(photos)} photos", "DETR-R50", default, detr)
    yield row(f"count, {len(photos)} photos", "OWL-ViT", default, measure(*PEERS, "owl", "person", 1, *photos))
    yield row(f"count --fast, {len(photos)} photos", "DETR-R50", measure(*count, "--fast", *photos), detr)


def single_photo_rows(photos):
    # A plural that the model has not met is our slowest start: it needs the inflector and the text encoder.
    pairs = [(measure(COUNTPIPE, "count", "-o", "shoes", p), measure(*PEERS, "owl", "shoe", 1, p)) for p in photos[:3]]
    ours, peer = (sorted(side)[1] for side in zip(*pairs, strict=True))
    yield row("count, one photo (median of 3)", "OWL-ViT", ours, peer)
    many = python(MANY_OBJECTS, *photos[:30])
    eighty, one, used = map(float, many.output.split())
    work = f"80 objects a photo, {used:.0f} uncrowded photos ({eighty / one:.2f}× the time)"
    yield row(work, "1 object", many._replace(seconds=eighty), many._replace(seconds=one))


def table_rows(scratch):
    write_large_annotations(file := scratch / "large" / "instances.json")
    ours, peer = measure(COUNTPIPE, "table", file), python(PYCOCOTOOLS_TABLE, file)
    assert {line for line in ours.output.splitlines()[1:] if not line.endswith(",0")} == set(
        peer.output.splitlines()[4:]
    )
    yield row(f"table, {file.stat().st_size / 1e6:.0f} MB of annotations", "pycocotools", ours, peer)


def main(
    data: Path,
    only: Annotated[list[str] | None, typer.Option(help="clip, detectors, single or table.")] = None,
    folder_size: int = 100,
):
    photos = sorted((data / "coco/val2017").iterdir())
    measure(COUNTPIPE, "count", "-o", "people", photos[0])  # So that the encoder is cached.
    with TemporaryDirectory() as scratch:
        parts = {
            "clip": clip_rows(photos[:500], data, Path(scratch)),
            "detectors": detector_rows(photos[-folder_size:]),
            "single": single_photo_rows(photos),
            "table": table_rows(Path(scratch)),
        }
        rows = [line for name in only or parts for line in parts[name]]
    print(Table(["Work", "Peer", "Ours (s)", "Peer (s)", "Ratio", "Ours (MB)", "Peer (MB)"], rows).markdown())


if __name__ == "__main__":
    typer.run(main)

"""How time and memory grow with the dataset. Each figure is a process of its own."""

import sys
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import typer
from PIL import Image

from benchmarks.measuring import python
from benchmarks.speed import OUR_EMBEDDING, own_clock
from countpipe.data.balancing import listed_and_absent_pairs, rebalanced
from countpipe.data.dataset import Dataset
from countpipe.data.labels import Labels
from countpipe.data.names import canonical
from countpipe.encoders.spec import CLIP_B32, OWL_VIT, EncoderSpec
from countpipe.encoders.store import SHARD_SIZE, Store, Wanted
from countpipe.encoders.text import unit
from countpipe.reporting.tables import Table


def distinct_photos(data, folder, count):
    """Real photos, made distinct by a few bytes after the end of each file."""
    folder.mkdir(exist_ok=True)
    sources = sorted((data / "coco/val2017").iterdir())
    for number in range(count):
        (folder / f"{number}.jpg").write_bytes(sources[number % len(sources)].read_bytes() + str(number).encode())
    return [folder / f"{number}.jpg" for number in range(count)]


def full_coco(data, scratch):
    """Balancing, the MLP and the report on the whole of COCO's count table, with random embeddings."""
    from countpipe.counting.loading import load_counter
    from countpipe.evaluation.baselines import ZeroShotClip
    from countpipe.evaluation.scoring import predictions
    from countpipe.reporting.evaluation_report import Evaluated, Evaluation, write_evaluation_report
    from countpipe.reporting.page import Verdict
    from countpipe.training.loop import Schedule
    from countpipe.training.mlp import train_mlp

    table, random = (
        pd.read_csv(Path(data, "coco-full-counts.csv.gz"), dtype={"image_id": str}),
        np.random.default_rng(0),
    )
    table = table.rename(columns={"image_id": "image"})
    Image.new("RGB", (64, 48)).save(stand_in := Path(scratch, "stand-in.png"))
    photos = table.drop_duplicates("image")[["image", "split"]].reset_index(drop=True)
    sides = np.where(
        photos["split"].str.startswith("val"), "test", random.choice(["train", "validation"], len(photos), p=[0.9, 0.1])
    )
    photos = photos.assign(
        split=sides, content=photos["image"], path=str(stand_in), exhaustive=True, width=64, height=48
    )
    counts = table[["image", "object", "count"]].assign(lower_bound=False)
    dataset = Dataset(photos, counts, Labels.of([]).instances, sorted(counts["object"].unique()))
    store = Store(Path(scratch), EncoderSpec(CLIP_B32))
    for start in range(0, len(photos), SHARD_SIZE):
        keys = [Wanted("", content).key for content in photos["content"][start : start + SHARD_SIZE]]
        store.put({key: {"vector": unit(random.normal(size=512)).astype(np.float16)} for key in keys})

    pairs = rebalanced(listed_and_absent_pairs(dataset, "train"))
    trained = train_mlp(folder := Path(scratch, "mlp"), dataset, pairs, store, Schedule(1, 2e-3, 0.05, 1), {})
    test = predictions(load_counter(folder), dataset, dataset.known_pairs("test"), Path(scratch))
    baseline = predictions(ZeroShotClip(store.spec), dataset, dataset.known_pairs("test"), Path(scratch))
    evaluated = {"mlp": Evaluated("mlp", datetime.now(), None, test, trained.curves, "a benchmark")}
    verdict = Verdict("A benchmark.", "unsure")
    write_evaluation_report(
        Path(scratch), Evaluation("full", dataset, evaluated, {"zero-shot": baseline}, verdict, 0.1)
    )
    print(f"{len(photos):,} photos, {len(pairs):,} training pairs")


def counter_training(data, scratch, photo_count):
    """One epoch of the counter on 100 real photos' stored features, each listed many times."""
    from countpipe.data.readers import read_labels
    from countpipe.models.rivals import RIVALS
    from countpipe.training.instance import train_instance_counter
    from countpipe.training.loop import Schedule

    coco = Dataset.prepare(read_labels(Path(data, "coco/annotations/instances_val2017.json")))
    some, copies = coco.photos[:100], range(int(photo_count) // 100)

    def repeated(table):
        table = table[table["image"].isin(some["image"])]
        return pd.concat([table.assign(image=table["image"] + f"/{copy}") for copy in copies], ignore_index=True)

    photos = repeated(some)
    photos["split"] = np.where(photos.index < 100, "validation", "train")
    dataset = Dataset(photos, repeated(coco.counts), repeated(coco.instances), coco.objects)
    (store := Store(Path(scratch), EncoderSpec(OWL_VIT))).embed(map(Wanted, some["path"], some["content"]))
    store.embed_names([*RIVALS, *map(canonical, coco.objects)])
    pairs = listed_and_absent_pairs(dataset, "train")
    train_instance_counter(Path(scratch, "counter"), dataset, pairs, store, Schedule(1, 3e-3, 0.05, 1))


def called(function, *arguments):
    return python(f"import sys; from benchmarks.growth import {function.__name__} as f; f(*sys.argv[1:])", *arguments)


def main(data: Path):
    rows = []

    def record(work, measured):
        rows.append([work, f"{measured.seconds:.1f}", measured.megabytes])
        print(*rows[-1], file=sys.stderr)

    with TemporaryDirectory() as scratch:
        for count in (1000, 10_000):
            photos = distinct_photos(data, Path(scratch, "photos"), count)
            record(
                f"CLIP embedding, {count:,} photos",
                own_clock(python(OUR_EMBEDDING, Path(scratch, str(count)), *photos)),
            )
        measured = called(full_coco, data, scratch)
        record(f"Balancing, one MLP epoch, scoring and the report: {measured.output}", measured)
        called(counter_training, data, scratch, 200)  # Fills the store.
        for count in (1000, 10_000):
            record(f"Counter training, one epoch, {count:,} photos", called(counter_training, data, scratch, count))
    print(Table(["Work", "Seconds", "Peak MB"], rows).markdown())


if __name__ == "__main__":
    typer.run(main)

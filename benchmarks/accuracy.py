"""The shipped counter beside DETR and plain OWL-ViT, on COCO, CountBench and FSC-147."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import typer

import countpipe
from benchmarks import peers
from countpipe.data.countbench.objects import object_of_question
from countpipe.data.countbench.records import read_records
from countpipe.data.dataset import Dataset
from countpipe.data.names import canonical
from countpipe.data.readers import read_labels
from countpipe.evaluation.metrics import PAPER_LIMIT, mean_class_rmse, range_scores, relative_scores, scores
from countpipe.files import digest, write_json
from countpipe.home import Home
from countpipe.progress import in_threads, progress
from countpipe.reporting.tables import Table


def evaluation_sets(data):
    """Each is a table of image (a path), object, count and weight."""
    coco = Dataset.prepare(read_labels(data / "coco"))
    pairs = coco.known_pairs("test")
    records = read_records(data / "countbench").dropna(subset="path")
    fsc = read_labels(data / "fsc147")
    # Every other class in alphabetical order may be used to choose settings. The rest are for this score.
    dense = fsc.stated[fsc.stated["object"].isin(sorted(fsc.objects)[1::2])]
    return {
        "COCO": pairs.assign(image=pairs["image"].map(coco.photos.set_index("image")["path"])),
        "CountBench": records.assign(
            image=records["path"], object=records["question"].map(object_of_question), weight=1.0
        ),
        "FSC-147": dense.assign(image=dense["image"].map(fsc.photos.set_index("image")["path"]), weight=1.0),
    }


def ours(counter, rows):
    def answer(group):
        results = counter.count_objects(group["image"].iloc[0], group["object"]).values()
        answers = [(result.count, result.low, result.high, result.needs_review) for result in results]
        return pd.DataFrame(answers, group.index, ["predicted", "low", "high", "needs_review"])

    groups = [group for _, group in rows.groupby("image")]
    return rows.join(pd.concat(progress("countpipe", len(groups), iterable=in_threads(answer, groups))))


def detections(peer, rows, name_of):
    """Each row's detection scores. They are kept in the home, and made in bfloat16 where that is quick."""
    file = Home().data / "benchmarks" / f"{peer.__name__}-{digest(rows[['image', 'object']].to_numpy().tolist())}.json"
    if not file.exists():
        found, detector = {}, peer(bfloat16=torch.ops.mkldnn._is_mkldnn_bf16_supported())
        for image, group in progress(peer.__name__, rows["image"].nunique(), iterable=rows.groupby("image")):
            found |= dict(zip(group.index, detector.scores(image, list(map(name_of, group["object"]))), strict=True))
        write_json(file, [found[index] for index in rows.index])
    return json.loads(file.read_text())


def figures(name, rows):
    if name == "FSC-147":
        found = {key: relative_scores(rows)[key] for key in ("median_relative_error", "mae")}
    elif name == "CountBench":
        found = {key: scores(rows)[key] for key in ("accuracy", "mae")}
    else:
        total = scores(rows[rows["count"] <= PAPER_LIMIT])
        found = {key: total[key] for key in ("accuracy", "mae", "mmae")} | {"mrmse": mean_class_rmse(rows)}
        found["mrmse_without_crowd_regions"] = mean_class_rmse(rows[~rows["lower_bound"]])
    return found | (
        {f"range {k}": v for k, v in range_scores(rows[rows["count"] > 0]).items()} if "low" in rows else {}
    )


def at_best_threshold(name, rows, found):
    """Each figure at the threshold that is best for it on this very set, which flatters the detector."""
    owner = np.repeat(np.arange(len(found)), list(map(len, found)))
    flat, best = np.concatenate(found), np.array([max(row, default=1) for row in found])
    cuts = [*np.geomspace(0.003, 0.5, 30), *np.linspace(0.5, 0.99, 25)]
    if name != "COCO":  # These sets never ask for an absent object, so a cut relative to the best score works too.
        cuts += [share * best[owner] for share in np.linspace(0.05, 0.9, 18)]
    tried = pd.DataFrame(
        figures(name, rows.assign(predicted=np.bincount(owner, flat > cut, len(rows)))) for cut in cuts
    )
    return {key: float(values.max() if key == "accuracy" else values.min()) for key, values in tried.items()}


def main(data: Path, model: str | None = None, with_peers: bool = True):
    counters = {"countpipe": countpipe.load(model), "--fast": countpipe.load(model, fast=True)}
    lines = []
    for name, rows in evaluation_sets(data.resolve()).items():
        columns = [figures(name, ours(counter, rows)) for counter in counters.values()]
        if with_peers:
            columns.append(at_best_threshold(name, rows, detections(peers.Detr, rows, str)) if name == "COCO" else {})
            columns.append(at_best_threshold(name, rows, detections(peers.OwlVit, rows, canonical)))
        label = f"{name}, {rows['image'].nunique()} photos"
        lines += [[label, key.replace("_", " "), *(column.get(key) for column in columns)] for key in columns[0]]
    print(Table(["Set", "Figure", *counters, *["DETR-R50", "OWL-ViT"] * with_peers], lines).markdown())


if __name__ == "__main__":
    typer.run(main)

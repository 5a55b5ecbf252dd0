"""From a dataset's files to its tables."""

import sys
from collections.abc import Callable

import dagster as dg
import pandas as pd

from countpipe.data import labels as label_tables
from countpipe.data.balancing import listed_and_absent_pairs, rebalanced
from countpipe.data.catalog import boxes_as_shares
from countpipe.data.dataset import prepared_photos, table_digest
from countpipe.data.labels import Labels
from countpipe.data.splits import TRAIN
from countpipe.data.summary import summary
from countpipe.files import atomically, digest
from countpipe.pipeline import sources
from countpipe.pipeline.code_versions import READING
from countpipe.pipeline.declaring import Make, dataset_asset
from countpipe.pipeline.settings import Settings
from countpipe.pipeline.workspace import Shown, Workspace, materialized, preview
from countpipe.reporting.figures import count_distributions


def _table(doing: str, *deps: str) -> Callable[[Make], dg.AssetsDefinition]:
    return dataset_asset(doing, deps=deps, code=READING, uses_models=False, kinds={"parquet"})


def _saved_labels(workspace: Workspace) -> Labels:
    photos, instances, stated = map(workspace.read, ("photos", "labelled_instances", "stated_counts"))
    return Labels(photos, instances, stated, objects=[])


@dataset_asset("Reading the photos and their labels", code=READING, uses_models=False, kinds={"python"})
def coco_download(settings: Settings) -> dg.MaterializeResult:
    """The dataset: downloaded, generated or used where it lies. One row is a photo and its split."""
    workspace = Workspace.named(settings.dataset_name)
    sources.check_name_is_free(settings, workspace)
    labels = sources.read(settings, path := sources.dataset_path(settings, workspace))
    signature = sources.quick_signature(labels)
    earlier = workspace.read("photos") if workspace.table_file("photos").exists() else None
    photos = prepared_photos(labels, earlier, settings.validation_share)
    print(what_was_read := summary(labels, photos["split"]), file=sys.stderr, flush=True)
    sources.claim_name(settings, workspace)
    stable = photos[["image", "content", "split", "exhaustive", "box_width", "box_height"]]
    content = digest(sources.labels_digest(labels), table_digest(stable))
    tables = {
        "labelled_instances": labels.instances,
        "stated_counts": labels.stated,
        "objects": pd.DataFrame({"object": labels.objects}),
    }

    def save() -> Shown:
        for name, table in tables.items():
            workspace.write(name, table)
        return {}

    workspace.step("coco_download", [content], map(workspace.table_file, tables), save, READING)
    workspace.write("photos", photos)  # Every time: the files may have moved.
    sources.remember_read(workspace, signature)
    shown = {
        "source": str(path),
        "what was read": what_was_read,
        "dagster/row_count": len(photos),
        **{f"{split} photos": int(count) for split, count in photos["split"].value_counts().items()},
        "objects": len(labels.objects),
        "preview": preview(photos[["image", "split", "width", "height"]]),
    }
    return materialized(content, shown)


@_table("Making the count table", "coco_download")
def count_table(settings: Settings) -> dg.MaterializeResult:
    """One row is a photo, an object and its count. A crowd makes it a lower bound; an empty photo has one row."""
    workspace = Workspace.named(settings.dataset_name)

    def work() -> Shown:
        workspace.write("count_table", table := label_tables.count_table(_saved_labels(workspace)))
        return {
            "dagster/row_count": len(table),
            "lower bounds": int(table["lower_bound"].sum()),
            "path": workspace.table_file("count_table"),
            "preview": preview(table),
        }

    return workspace.step(
        "count_table", [workspace.key("coco_download")], [workspace.table_file("count_table")], work, READING
    )


@_table("Listing the labelled objects", "coco_download")
def instances(settings: Settings) -> dg.MaterializeResult:
    """One row is a labelled object or crowd, with its box as shares of the upright photo."""
    workspace = Workspace.named(settings.dataset_name)

    def work() -> Shown:
        labels = _saved_labels(workspace)
        workspace.write("instances", table := boxes_as_shares(labels.instances, labels.photos))
        return {"dagster/row_count": len(table), "crowds": int(table["crowd"].sum()), "preview": preview(table)}

    return workspace.step(
        "instances", [workspace.key("coco_download")], [workspace.table_file("instances")], work, READING
    )


@_table("Balancing the counts", "count_table", "instances")
def balanced_pairs(settings: Settings) -> dg.MaterializeResult:
    """One row is a training pair: every present one, some absent ones, and rare counts repeated."""
    workspace = Workspace.named(settings.dataset_name)
    plot_file = workspace.folder / "balance.png"

    def work() -> Shown:
        before = listed_and_absent_pairs(workspace.dataset(), TRAIN, settings.balance.absent_per_photo, settings.seed)
        workspace.write("balanced_pairs", after := rebalanced(before, settings.balance.ratio, settings.seed))
        with atomically(plot_file) as draft:
            draft.write_bytes(plot := count_distributions({"Before balancing": before, "After balancing": after}))
        return {
            "dagster/row_count": len(after),
            "distinct pairs": len(before),
            "distribution": plot,
            "preview": preview(after),
        }

    inputs = [workspace.key("count_table"), settings.balance.model_dump(), settings.seed]
    return workspace.step("balanced_pairs", inputs, [workspace.table_file("balanced_pairs"), plot_file], work, READING)

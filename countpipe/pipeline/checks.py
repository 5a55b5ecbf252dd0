"""What must hold for each asset. A failed check lists what offends."""

import json
from collections.abc import Iterable

from countpipe.counting.loading import load_counter
from countpipe.data.countbench.objects import has_number
from countpipe.data.splits import TEST, TRAIN, UNUSED
from countpipe.encoders.store import Store
from countpipe.evaluation.promotion import ignores_object
from countpipe.home import Home
from countpipe.kinds import KINDS, photo_kinds
from countpipe.kinds.description import Embeddings, PhotoKind
from countpipe.pipeline.assets.countbench import countbench_workspace
from countpipe.pipeline.assets.embeddings import needed_views
from countpipe.pipeline.assets.lab import shapes_data, trial_model
from countpipe.pipeline.assets.training import photo_model
from countpipe.pipeline.declaring import check
from countpipe.pipeline.experiments import trials
from countpipe.pipeline.settings import Settings
from countpipe.pipeline.workspace import Workspace
from countpipe.reporting.page import METRICS


@check("coco_download")
def no_photo_on_two_sides(settings: Settings, workspace: Workspace) -> Iterable[object]:
    """No content is on more than one of train, validation and test."""
    photos = workspace.read("photos").query(f"split != '{UNUSED}'")
    return photos.loc[photos.groupby("content")["split"].transform("nunique") > 1, "image"]


@check("count_table")
def fits_its_schema(settings: Settings, workspace: Workspace) -> Iterable[object]:
    """One row a pair, with a whole count of 0 or more."""
    from countpipe.data.schema import schema_faults

    return schema_faults(workspace.read("count_table"))


@check("instances", blocking=False)
def boxes_have_area(settings: Settings, workspace: Workspace) -> Iterable[object]:
    """A box with no area inside its photo still counts, but cannot teach where it is. Point labels pass."""
    labelled = workspace.read("labelled_instances")
    is_point = (labelled["x0"] == labelled["x1"]) & (labelled["y0"] == labelled["y1"])
    return workspace.read("instances")[~is_point].query("x1 <= x0 or y1 <= y0")["image"].unique()


@check("balanced_pairs")
def only_train_photos(settings: Settings, workspace: Workspace) -> Iterable[object]:
    """No validation or test photo is among the training pairs."""
    train = workspace.read("photos").query(f"split == '{TRAIN}'")["image"]
    return sorted(set(workspace.read("balanced_pairs")["image"]) - set(train))


def _embedding_checks(kind: PhotoKind, embeddings: Embeddings) -> None:
    @check(embeddings.asset)
    def every_photo_is_stored(settings: Settings, workspace: Workspace) -> Iterable[object]:
        """Each photo has features under this encoder's spec."""
        store = Store(Home().embeddings, settings.encoder(kind))
        return [view.path for view in needed_views(embeddings, workspace.dataset(), store) if view.key not in store]


def _model_checks(kind: PhotoKind) -> None:
    @check(kind.asset, blocking=False)
    def heeds_the_object(settings: Settings, workspace: Workspace) -> Iterable[object]:
        """The count changes with the object's name. A model that fails this is registered but never promoted."""
        model = photo_model(settings, kind)
        return [model.registered_name] * ignores_object(load_counter(model.folder), model.dataset, Home().embeddings)


for _kind in photo_kinds():
    if _kind.embeddings:
        _embedding_checks(_kind, _kind.embeddings)
    _model_checks(_kind)


@check("countbench_download", blocking=False, is_shared=True)
def every_count_has_a_photo(settings: Settings, workspace: Workspace) -> Iterable[object]:
    """Dead links have not emptied any row of the table."""
    photos = countbench_workspace().read("countbench_download").groupby("count")["path"].count()
    return photos.index[photos == 0]


@check("countbench_summaries", is_shared=True)
def no_number_in_an_object(settings: Settings, workspace: Workspace) -> Iterable[object]:
    """Every caption spells out its answer, and none of it may reach a model."""
    rows = countbench_workspace().read("countbench_summaries").dropna(subset="object")
    return [f"row {row}: {name}" for row, name in zip(rows["row"], rows["object"], strict=True) if has_number(name)]


@check("countbench_report", blocking=False)
def beats_chance(settings: Settings, workspace: Workspace) -> Iterable[object]:
    """Each trained model is right on more than one photo in nine. The paper's MLP is not."""
    counters = json.loads((workspace.folder / "countbench_report" / METRICS).read_bytes())["counters"]
    return [name for name, scores in counters.items() if name in KINDS and scores["total"]["accuracy"] <= 1 / 9]


@check("shapes_dataset")
def test_pictures_have_questions(settings: Settings, workspace: Workspace) -> Iterable[object]:
    """Balancing has left something to score on."""
    return [
        trial.label
        for trial in trials(settings)
        if shapes_data(settings, trial.shapes).tables().known_pairs(TEST).empty
    ]


@check("shape_models", blocking=False)
def training_learned_something(settings: Settings, workspace: Workspace) -> Iterable[object]:
    """Some epoch was better than the untrained model."""
    return [trial.label for trial in trials(settings) if trial_model(settings, trial).record["best_epoch"] == 0]

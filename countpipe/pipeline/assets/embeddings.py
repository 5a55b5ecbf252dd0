"""Features from the two frozen encoders."""

from collections.abc import Iterable

import dagster as dg

from countpipe.data.dataset import Dataset
from countpipe.data.names import canonical
from countpipe.data.splits import UNUSED
from countpipe.encoders.store import Store, Wanted
from countpipe.home import Home
from countpipe.models.rivals import RIVALS
from countpipe.pipeline.assets.tables import balanced_pairs, instances
from countpipe.pipeline.settings import Settings
from countpipe.pipeline.workspace import Shown, Workspace, always, not_asked_for, plain_failures
from countpipe.reporting.tables import Table
from countpipe.training.instance_examples import wanted_views


def needed_views(kind: str, dataset: Dataset, store: Store) -> list[Wanted]:
    photos = dataset.photos[dataset.photos["split"] != UNUSED]
    return list(map(Wanted, photos["path"], photos["content"])) if kind == "mlp" else wanted_views(dataset, store.spec)


def _embedded(kind: str, settings: Settings, more_names: Iterable[str] = ()) -> dg.MaterializeResult:
    if kind not in settings.photo_kinds:
        return not_asked_for(kind)
    workspace, spec = Workspace.named(settings.dataset_name), settings.encoder(kind)

    def work() -> Shown:
        dataset, store = workspace.dataset(), Store(Home().embeddings, spec)
        store.embed_names([*map(canonical, dataset.objects), *more_names])
        views = needed_views(kind, dataset, store)
        embedded = store.embed(views, settings.dask_scheduler)
        arrays = [[name, str(array.shape), str(array.dtype)] for name, array in store.features(views[0]).items()]
        return {
            "dagster/row_count": len(views),
            "newly embedded": embedded,
            "encoder": spec.key,
            "store (MB)": round(store.size_on_disk() / 1e6, 1),
            "preview": Table(["First photo's array", "Shape", "Type"], arrays),
        }

    return always([workspace.key("coco_download"), spec.key], work)


@dg.asset(group_name="counting", deps=[balanced_pairs], kinds={"onnx"})
@plain_failures()
def clip_embeddings(settings: Settings) -> dg.MaterializeResult:
    """One row is CLIP's vector for a whole photo or a name. Each photo is embedded once, by its content."""
    return _embedded("mlp", settings)


@dg.asset(group_name="counting", deps=[balanced_pairs, instances], kinds={"onnx"})
@plain_failures()
def patch_embeddings(settings: Settings) -> dg.MaterializeResult:
    """One row is OWL-ViT's patches and boxes for a photo, or for the tiles of a crowded one."""
    return _embedded("instance", settings, RIVALS)

"""Features from the frozen encoders: one asset for each kind that stores them."""

from pkgutil import resolve_name

import dagster as dg

from countpipe.data.dataset import Dataset
from countpipe.data.names import canonical
from countpipe.encoders.store import Store, Wanted
from countpipe.home import Home
from countpipe.kinds import photo_kinds
from countpipe.kinds.description import Embeddings, PhotoKind
from countpipe.pipeline.choice import unless_chosen
from countpipe.pipeline.code_versions import COUNTING
from countpipe.pipeline.declaring import dataset_asset
from countpipe.pipeline.settings import Settings
from countpipe.pipeline.workspace import Workspace, materialized
from countpipe.reporting.tables import Table


def needed_views(embeddings: Embeddings, dataset: Dataset, store: Store) -> list[Wanted]:
    return resolve_name(embeddings.views)(dataset, store.spec)


def _embedding_asset(kind: PhotoKind, embeddings: Embeddings) -> dg.AssetsDefinition:
    @dataset_asset(
        f"Embedding the photos for the {kind.name} model",
        name=embeddings.asset,
        description=embeddings.description,
        deps=["balanced_pairs", "instances"],
        code=COUNTING,
        skip_reason=unless_chosen(kind),
        kinds={"onnx"},
    )
    def embedded(settings: Settings) -> dg.MaterializeResult:
        dataset = Workspace.named(settings.dataset_name).dataset()
        store = Store(Home().embeddings, settings.encoder(kind))
        names = [
            *map(canonical, dataset.objects),
            *(resolve_name(embeddings.more_names) if embeddings.more_names else ()),
        ]
        store.embed_names(names)
        views = needed_views(embeddings, dataset, store)
        new = store.embed(views, settings.dask_scheduler)
        arrays = [[name, str(array.shape), str(array.dtype)] for name, array in store.features(views[0]).items()]
        shown = {
            "dagster/row_count": len(views),
            "newly embedded": new,
            "encoder": store.spec.key,
            "store (MB)": round(store.size_on_disk() / 1e6, 1),
            "preview": Table(["First photo's array", "Shape", "Type"], arrays),
        }
        return materialized([store.spec.key, sorted(names), sorted(view.key for view in views)], shown)

    return embedded


ASSETS = [_embedding_asset(kind, kind.embeddings) for kind in photo_kinds() if kind.embeddings]

"""Features from the frozen encoders: one asset for each kind that stores them."""

from pkgutil import resolve_name

import dagster as dg

from countpipe.data.dataset import Dataset
from countpipe.data.names import canonical
from countpipe.encoders.store import Store, Wanted
from countpipe.home import Home
from countpipe.kinds import photo_kinds
from countpipe.kinds.description import Embeddings, PhotoKind
from countpipe.pipeline.assets.tables import balanced_pairs, instances
from countpipe.pipeline.settings import Settings
from countpipe.pipeline.workspace import Shown, Workspace, always, not_asked_for, plain_failures
from countpipe.reporting.tables import Table


def needed_views(embeddings: Embeddings, dataset: Dataset, store: Store) -> list[Wanted]:
    return resolve_name(embeddings.views)(dataset, store.spec)


def _embedding_asset(kind: PhotoKind, embeddings: Embeddings) -> dg.AssetsDefinition:
    @dg.asset(
        name=embeddings.asset,
        description=embeddings.description,
        group_name="counting",
        deps=[balanced_pairs, instances],
        kinds={"onnx"},
    )
    @plain_failures()
    def embedded(settings: Settings) -> dg.MaterializeResult:
        if kind not in settings.photo_kinds:
            return not_asked_for(kind.name)
        workspace, spec = Workspace.named(settings.dataset_name), settings.encoder(kind)

        def work() -> Shown:
            dataset, store = workspace.dataset(), Store(Home().embeddings, spec)
            more_names = resolve_name(embeddings.more_names) if embeddings.more_names else ()
            store.embed_names([*map(canonical, dataset.objects), *more_names])
            views = needed_views(embeddings, dataset, store)
            new = store.embed(views, settings.dask_scheduler)
            arrays = [[name, str(array.shape), str(array.dtype)] for name, array in store.features(views[0]).items()]
            return {
                "dagster/row_count": len(views),
                "newly embedded": new,
                "encoder": spec.key,
                "store (MB)": round(store.size_on_disk() / 1e6, 1),
                "preview": Table(["First photo's array", "Shape", "Type"], arrays),
            }

        return always([workspace.key("coco_download"), spec.key], work)

    return embedded


ASSETS = [_embedding_asset(kind, kind.embeddings) for kind in photo_kinds() if kind.embeddings]

"""What countpipe needs to know about a kind of model.

Classes and functions of higher layers are named as ``module:name``, so that reading a description imports neither
torch nor Dagster.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

if TYPE_CHECKING:
    import pandas as pd

    from countpipe.data.dataset import Dataset
    from countpipe.encoders.spec import EncoderSpec
    from countpipe.encoders.store import Store

SHIPPED_MODELS = Path(__file__).parents[1] / "shipped"


def setting(default: Any, description: str | None = None, **bounds: float) -> Any:
    """A field of a kind's settings. The bounds are ``ge``, ``gt``, ``le`` and ``lt``."""
    return field(default=default, metadata={"description": description, **bounds})


@dataclass(frozen=True)
class KindSettings:
    """A subclass's fields become the group ``<kind>.*`` of ``--set`` and of the launchpad."""

    def encoder_spec(self) -> EncoderSpec | None:
        """The frozen encoder that these settings choose."""
        return None

    def resolved(self, is_fine_tuning: bool) -> Self:
        """These settings, with the defaults that depend on the starting point filled in."""
        return self


class Suitability(IntEnum):
    """A run that names no model trains the kinds that suit its dataset most."""

    UNSUITED = 0
    SUITED = 1
    BEST = 2


@dataclass(frozen=True, kw_only=True)
class Embeddings:
    """The asset that stores a kind's features before it trains."""

    asset: str
    description: str
    views: str
    """A function ``(dataset, encoder_spec) -> list[Wanted]``: the photos to embed."""
    more_names: str | None = None
    """A sequence of names to embed besides the dataset's objects."""


@dataclass(frozen=True)
class Kind:
    """As it stands, a model of the shapes laboratory, which trains all of its kinds in one way."""

    name: str
    model: str
    """Its torch class, a ``Model``."""
    counter: str = "countpipe.counting.shape_counter:ShapeCounter"
    """The ``TrainedCounter`` that answers from its folder."""


@dataclass(frozen=True, kw_only=True)
class PhotoKind(Kind):
    """A model for photos. Its assets, its checks and its group of settings are made from this."""

    train: str
    """A function ``(TrainingTask) -> Trained`` that writes a model's folder."""
    settings: type[KindSettings]
    asset: str
    description: str
    embeddings: Embeddings | None = None
    """A kind that has them trains on the balanced pairs and the store. One that has none gets only the dataset."""
    shipped: Path | None = None
    """The folder of the weights that come with countpipe."""
    trains_from_scratch: bool = True
    """If not, it starts from its shipped weights whenever no other start is given."""
    needs_validation: bool = True
    counts_any_name: bool = True
    """If not, it knows only its dataset's objects, so neither CountBench nor its shipped weights are scored."""
    baselines: Mapping[str, str] = field(default_factory=dict)
    """Counters that its report shows beside it, by label. Each is built from the kind's encoder spec."""
    suitability: Callable[[Dataset], Suitability] = lambda dataset: Suitability.UNSUITED

    @property
    def assets(self) -> list[str]:
        return [self.embeddings.asset, self.asset] if self.embeddings else [self.asset]


Chosen = TypeVar("Chosen", bound=KindSettings)


@dataclass(frozen=True, kw_only=True)
class TrainingTask(Generic[Chosen]):
    """All that a kind's training function is given."""

    folder: Path
    """Where to write the model."""
    dataset: Dataset
    settings: Chosen
    seed: int = 0
    start_from: Path | None = None
    pairs: pd.DataFrame | None = None
    """The balanced pairs, for a kind with embeddings."""
    store: Store | None = None
    """Its stored features, for a kind with embeddings."""

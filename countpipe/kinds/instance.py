"""The kind ``instance``: the counter that finds things by name."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

from countpipe.encoders.spec import DEFAULT_PATCHES, OWL_VIT, EncoderSpec
from countpipe.kinds.description import SHIPPED_MODELS, Embeddings, KindSettings, PhotoKind, Suitability, setting


@dataclass(frozen=True)
class InstanceSettings(KindSettings):
    patches: int = setting(DEFAULT_PATCHES, "The most patches in one pass.", ge=16, le=DEFAULT_PATCHES)
    epochs: int = setting(8, ge=1)
    learning_rate: float | None = setting(None, "By default 0.003, or 0.001 when fine-tuning.", gt=0)
    weight_decay: float = setting(0.05, ge=0)
    patience: int = setting(5, ge=1)

    def encoder_spec(self) -> EncoderSpec:
        return EncoderSpec(OWL_VIT, patches=self.patches)

    def resolved(self, is_fine_tuning: bool) -> Self:
        return replace(self, learning_rate=self.learning_rate or (1e-3 if is_fine_tuning else 3e-3))


INSTANCE = PhotoKind(
    name="instance",
    model="countpipe.models.instance:InstanceHead",
    counter="countpipe.counting.instance_counter:InstanceCounter",
    train="countpipe.training.instance:train",
    settings=InstanceSettings,
    asset="trained_counter",
    description="The instance counter: it scores OWL-ViT's candidates against the name, compares them, and sums.",
    embeddings=Embeddings(
        asset="patch_embeddings",
        description="One row is OWL-ViT's patches and boxes for a photo, or for the tiles of a crowded one.",
        views="countpipe.training.instance_examples:wanted_views",
        more_names="countpipe.models.rivals:RIVALS",
    ),
    shipped=SHIPPED_MODELS,
    suitability=lambda dataset: Suitability.SUITED,  # It learns from boxes, from points and from bare counts.
)

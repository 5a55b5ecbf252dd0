"""The kind ``mlp``: the paper's model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from countpipe.encoders.spec import CLIP_B32, OWL_VIT, EncoderSpec
from countpipe.errors import CountpipeError
from countpipe.kinds.description import Embeddings, KindSettings, PhotoKind, setting


@dataclass(frozen=True)
class MlpSettings(KindSettings):
    encoder: str = setting(CLIP_B32, "An open_clip architecture and its weights.")
    loss: Literal["mmae", "mae", "mse"] = "mmae"
    width: int = setting(512, ge=8)
    dropout: float = setting(0.2, ge=0, lt=1)
    epochs: int = setting(25, ge=1)
    learning_rate: float = setting(2e-3, gt=0)
    weight_decay: float = setting(0.05, ge=0)
    patience: int = setting(10, "Epochs without a better validation score before stopping.", ge=1)

    def encoder_spec(self) -> EncoderSpec:
        if self.encoder == OWL_VIT:
            raise CountpipeError(f"mlp.encoder must be one of open_clip's, such as {CLIP_B32}")
        return EncoderSpec(self.encoder)


MLP = PhotoKind(
    name="mlp",
    model="countpipe.models.mlp:CountMlp",
    counter="countpipe.counting.mlp_counter:MlpCounter",
    train="countpipe.training.mlp:train",
    settings=MlpSettings,
    asset="trained_mlp",
    description="The paper's model: five linear layers on a photo's and a name's CLIP vectors.",
    embeddings=Embeddings(
        asset="clip_embeddings",
        description="One row is CLIP's vector for a whole photo or a name. Each photo is embedded only once.",
        views="countpipe.training.mlp:whole_photos",
    ),
    baselines={"zero-shot CLIP": "countpipe.evaluation.baselines:ZeroShotClip"},
)

"""The published encoders, as data: a row for each, naming its family, its sizes and its pinned files."""

from __future__ import annotations

from typing import NamedTuple

CLIP_B32 = "ViT-B-32-quickgelu/openai"
CLIP_B16 = "ViT-B-16-quickgelu/openai"
OWL_VIT = "google/owlvit-base-patch32"
DINO = "facebook/dinov2-small"


class HubFile(NamedTuple):
    """A file on huggingface.co at one commit, so that a later upload cannot change what a saved model reads."""

    repository: str
    revision: str
    name: str


class Preprocessing(NamedTuple):
    """How a picture becomes features. A saved model reads the features that it was trained on, so none ever changes."""

    most_patches: int
    zoom: float = 1
    """Enlarging separates small objects into patches of their own, but past this it only costs time."""
    stretch: float = 1
    """How far a picture's short side may be stretched to fill the grid."""
    levels: int = 127
    """Stored patch embeddings are whole numbers from minus this to this."""
    exact_patch_layer: bool = True
    """Whether the first layer stays in float32 when the rest is int8."""


class TextArchitecture(NamedTuple):
    context: int
    tokenizer: HubFile
    width: int = 512
    depth: int = 12
    vocabulary: int = 49408


class Architecture(NamedTuple):
    family: str
    """``module:Class`` in this package, imported on first use."""
    checkpoint: HubFile
    megabytes: int
    """The size of the download."""
    patch: int
    grid: int
    """Patches a side in the pictures that it was trained on."""
    preprocessings: tuple[Preprocessing, ...]
    """Numbered from 1. The last is the newest."""
    width: int = 768
    depth: int = 12
    embedding: int = 512
    text: TextArchitecture | None = None


_CLIP_B32_COMMIT = ("timm/vit_base_patch32_clip_224.openai", "a6f597a30f7b82c51704746581f9a4e41421e878")
_CLIP_B16_COMMIT = ("timm/vit_base_patch16_clip_224.openai", "977e3dd0ec55ab8da155f2fbeb6b5f54948b6e3d")
# Every CLIP, OWL-ViT included, has this one vocabulary.
_CLIP_TOKENIZER = HubFile(*_CLIP_B32_COMMIT, "tokenizer.json")
_CLIP = Architecture(
    "clip:Clip",
    HubFile(*_CLIP_B32_COMMIT, "open_clip_model.safetensors"),
    megabytes=600,
    patch=32,
    grid=7,
    # CLIP's grid is fixed, but this number is in the key of its stored features. In int8 the patch layer would
    # take its one vector from a cosine of 0.99 to 0.92.
    preprocessings=(Preprocessing(most_patches=484, exact_patch_layer=True),),
    text=TextArchitecture(context=77, tokenizer=_CLIP_TOKENIZER),
)

ARCHITECTURES = {
    CLIP_B32: _CLIP,
    CLIP_B16: _CLIP._replace(checkpoint=HubFile(*_CLIP_B16_COMMIT, "open_clip_model.safetensors"), patch=16, grid=14),
    OWL_VIT: Architecture(
        "owl_vit:OwlVit",
        HubFile(OWL_VIT, "cbc355fb364588351c5d51c7f74465e8e7ec6f72", "model.safetensors"),
        megabytes=600,
        patch=32,
        grid=24,
        preprocessings=(
            Preprocessing(most_patches=484, zoom=2.5, levels=31, exact_patch_layer=False),
            Preprocessing(most_patches=576, zoom=3, stretch=1.8, levels=23),
        ),
        text=TextArchitecture(context=16, tokenizer=_CLIP_TOKENIZER),
    ),
    DINO: Architecture(
        "dino:Dino",
        HubFile(DINO, "ed25f3a31f01632728cabb09d1542f84ab7b0056", "model.safetensors"),
        megabytes=90,
        patch=14,
        grid=16,
        preprocessings=(Preprocessing(most_patches=256),),
        width=384,
    ),
}

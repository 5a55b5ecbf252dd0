"""The trainable models, one to a file. Naming them as text keeps torch out of programs that only count."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from countpipe.errors import CountpipeError

if TYPE_CHECKING:
    from countpipe.models.base import Model

MODELS = {
    "mlp": "countpipe.models.mlp:CountMlp",
    "instance": "countpipe.models.instance:InstanceHead",
    "easy-vqa": "countpipe.models.easy_vqa:EasyVqa",
    "box-count": "countpipe.models.box_count:BoxCount",
}
PHOTO_KINDS = ("mlp", "instance")
"""The kinds that sit on a frozen encoder. Every other kind is a model for shapes."""


def model_class(kind: str) -> type[Model]:
    return resolve_name(MODELS[checked_kind(kind)])


def checked_kind(kind: str) -> str:
    if kind not in MODELS:
        raise CountpipeError(f"unknown model {kind!r}; choose from {', '.join(MODELS)}")
    return kind

"""The trainable models, one to a file. ``countpipe.kinds`` lists them."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from countpipe.kinds import kind_named

if TYPE_CHECKING:
    from countpipe.models.base import Model


def model_class(kind: str) -> type[Model]:
    return resolve_name(kind_named(kind).model)

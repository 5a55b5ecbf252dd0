"""The registry of the kinds of model. A new kind is its own files and one line here."""

from __future__ import annotations

from pkgutil import resolve_name

from countpipe.errors import CountpipeError
from countpipe.kinds.description import Kind, PhotoKind

KINDS: dict[str, Kind] = {
    kind.name: kind
    for kind in (
        resolve_name("countpipe.kinds.mlp:MLP"),
        resolve_name("countpipe.kinds.instance:INSTANCE"),
        resolve_name("countpipe.kinds.point:POINT"),
        Kind("easy-vqa", "countpipe.models.easy_vqa:EasyVqa"),
        Kind("box-count", "countpipe.models.box_count:BoxCount"),
    )
}


def kind_named(name: str) -> Kind:
    if name not in KINDS:
        raise CountpipeError(f"unknown model {name!r}; choose from {', '.join(KINDS)}")
    return KINDS[name]


def photo_kinds() -> list[PhotoKind]:
    return [kind for kind in KINDS.values() if isinstance(kind, PhotoKind)]

"""A dataset's classes: one spelling for each, and the changes that the user asked for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from countpipe.data.labels import Labels, ReadingReport
from countpipe.data.names import canonical
from countpipe.data.readers.folder import tidy
from countpipe.errors import CountpipeError, InputError


@lru_cache(maxsize=4096)
def class_key(name: str) -> str:
    """The same for names that a counter cannot tell apart, such as "Lemons" and "lemon"."""
    try:
        return canonical(name)
    except InputError:
        return name.casefold()


def is_dropped(name: str, changes: Mapping[str, str]) -> bool:
    return any(class_key(old) == class_key(name) and not new.strip() for old, new in changes.items())


def with_final_classes(labels: Labels, changes: Mapping[str, str], report: ReadingReport) -> Labels:
    new_names = {class_key(old): tidy(new) for old, new in changes.items()}
    known = set(map(class_key, labels.objects))
    if unknown := [old for old in changes if class_key(old) not in known]:
        raise CountpipeError(f"the dataset has no class {unknown[0]!r}; it has {', '.join(labels.objects[:30])}")
    spellings = {class_key(name): name for name in reversed(new_names.values())}
    final = {}
    for name in labels.objects:
        new = new_names.get(class_key(name), name)
        final[name] = new and spellings.setdefault(class_key(new), new)
        if not new:
            report.leave_out("classes that were dropped", name)
        elif final[name] != name:
            report.note(f"the class {name!r} is read as {final[name]!r}")
    if all(name == new for name, new in final.items()):
        return labels
    labels = labels.renamed("object", final)
    instances, stated = (frame[frame["object"] != ""] for frame in (labels.instances, labels.stated))
    labels = replace(
        labels,
        instances=instances.reset_index(drop=True),
        stated=stated.groupby(["image", "object"], as_index=False, sort=False)["count"].sum(),
        objects=list(filter(None, dict.fromkeys(final.values()))),
    )
    # Such a photo's counts were all of dropped classes, so nothing is known about it.
    photos = labels.photos
    return labels.without_photos(photos["image"][~photos["exhaustive"] & ~photos["image"].isin(stated["image"])])

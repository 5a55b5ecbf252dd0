"""The policy that a newly trained instance counter is saved with."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from countpipe.counting.bundle import SHIPPED, read_manifest
from countpipe.counting.policy import NEWEST_POLICY
from countpipe.data.names import canonical


def save_policy(folder: Path, objects: Iterable[str], start_from: Path | None = None) -> None:
    """The newest policy, for a model that was taught ``objects``, and whatever the one that it started from was."""
    manifest, shipped = read_manifest(folder), read_manifest(SHIPPED)
    assert manifest.encoder and shipped.encoder and shipped.policy
    earlier = read_manifest(start_from).policy if start_from else None
    taught = {*map(canonical, objects), *(earlier.taught if earlier else ())}
    # Objectness reads the encoder and not the head, so any model of that encoder can share the shipped one's.
    surfaces = shipped.policy.surfaces if manifest.encoder.conversion == shipped.encoder.conversion else None
    replace(manifest, policy=replace(NEWEST_POLICY, surfaces=surfaces, taught=tuple(sorted(taught)))).save(folder)

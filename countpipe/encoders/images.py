"""A photo to its features, by whichever family the encoder is of."""

from __future__ import annotations

from countpipe.data.photos import Box, Photo
from countpipe.encoders.family import Features
from countpipe.encoders.spec import EncoderSpec


def encode(spec: EncoderSpec, photo: Photo, detail: int = 1, region: Box | None = None) -> Features:
    """Features of a photo or a region. With ``detail`` n, a family that can looks at about n by n tiles."""
    return spec.family.encode(photo, region or (0, 0, *photo.size), detail)

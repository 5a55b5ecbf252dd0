"""The embedding store: features by photo content, in shards that are written whole or not at all."""

from __future__ import annotations

import threading
import zlib
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from zipfile import ZIP_STORED, BadZipFile, ZipFile

import numpy as np
import safetensors.numpy

from countpipe.encoders.family import Features
from countpipe.encoders.images import encode
from countpipe.encoders.spec import EncoderSpec
from countpipe.encoders.text import text_encoder
from countpipe.errors import CountpipeError
from countpipe.files import atomically, digest
from countpipe.progress import CORES, in_threads, progress

FORMAT = 1
SHARD_SIZE = 128


class Wanted(NamedTuple):
    """A photo whose features are wanted at some detail."""

    path: str
    content: str
    detail: int = 1

    @property
    def key(self) -> str:
        return f"{self.content}-{self.detail}"


def _text_key(name: str) -> str:
    return f"name-{digest(name)}"


def pack(features: Features) -> bytes:
    # Quantized features have no repeats to find, so Huffman coding alone is as small and much faster.
    packer = zlib.compressobj(strategy=zlib.Z_HUFFMAN_ONLY)
    return packer.compress(safetensors.numpy.save(features)) + packer.flush()


def write_shard(folder: Path, packed: Mapping[str, bytes]) -> Path:
    shard = folder / f"{digest(sorted(packed))}.zip"
    with atomically(shard) as draft, ZipFile(draft, "w", ZIP_STORED) as archive:
        for key, record in packed.items():
            archive.writestr(key, record)
    return shard


def _encoded(spec: EncoderSpec, photo: Wanted) -> Features:
    from countpipe.data.catalog import verified_photo  # It imports pandas, which counting does without.

    return encode(spec, verified_photo(photo.path, photo.content), photo.detail)


def embed_shard(spec: EncoderSpec, folder: Path, photos: Sequence[Wanted], threads: int = CORES) -> int:
    """Embed some photos into one shard. Local runs and Dask workers both call this."""
    records = in_threads(lambda photo: pack(_encoded(spec, photo)), photos, threads)
    write_shard(folder, {photo.key: record for photo, record in zip(photos, records, strict=True)})
    return len(photos)


class Store:
    """One encoder's features. Each spec has a folder of its own, so two kinds never mix."""

    def __init__(self, root: Path, spec: EncoderSpec) -> None:
        self.root, self.spec = root, spec
        self.folder = root.absolute() / f"v{FORMAT}" / spec.key
        self._shard_of: dict[str, Path] = {}
        self._open = lru_cache(maxsize=64)(ZipFile)
        self._reading = threading.Lock()
        self._index()

    def __contains__(self, key: str) -> bool:
        return key in self._shard_of

    def embed(self, photos: Iterable[Wanted], scheduler: str | None = None) -> int:
        """Embed the photos that are not stored yet, here or on a Dask cluster, and say how many they were."""
        missing = list({photo.key: photo for photo in photos if photo.key not in self}.values())
        shards = [missing[start : start + SHARD_SIZE] for start in range(0, len(missing), SHARD_SIZE)]
        if scheduler and shards:
            from countpipe.encoders.cluster import embed_on_cluster

            done = embed_on_cluster(scheduler, embed_shard, self.spec, self.folder, shards)
        else:
            done = (embed_shard(self.spec, self.folder, shard) for shard in shards)
        with progress(f"Embedding with {self.spec.weights}", len(missing), unit="photo") as bar:
            for photo_count in done:
                bar.update(photo_count)
        self._index()
        if any(photo.key not in self for photo in missing):
            raise CountpipeError(f"new features are not in {self.folder}: Dask workers must share this folder")
        return len(missing)

    def features(self, photo: Wanted) -> Features:
        """Stored features. Any that are missing or damaged are made now, and kept."""
        if (stored := self.get(photo.key)) is not None:
            return stored
        features = _encoded(self.spec, photo)
        self.put({photo.key: features})
        return features

    def embed_names(self, names: Iterable[str]) -> None:
        """Store the vectors of canonical names."""
        self.put({_text_key(name): {"vector": self.name_vector(name)} for name in names if _text_key(name) not in self})

    def name_vector(self, name: str) -> np.ndarray:
        stored = self.get(_text_key(name))
        return text_encoder(self.spec).name_vector(name) if stored is None else stored["vector"]

    def get(self, key: str) -> Features | None:
        if (shard := self._shard_of.get(key)) is None:
            return None
        try:
            with self._reading:
                record = self._open(shard).read(key)
            return safetensors.numpy.load(zlib.decompress(record))
        except (BadZipFile, EOFError, FileNotFoundError, KeyError):
            shard.unlink(missing_ok=True)
            return None

    def put(self, features: Mapping[str, Features]) -> None:
        if features:
            shard = write_shard(self.folder, {key: pack(value) for key, value in features.items()})
            self._open.cache_clear()
            self._shard_of |= dict.fromkeys(features, shard)

    def size_on_disk(self) -> int:
        return sum(shard.stat().st_size for shard in set(self._shard_of.values()) if shard.exists())

    def _index(self) -> None:
        known = set(self._shard_of.values())
        for shard in set(self.folder.glob("[!.]*.zip")) - known:
            try:
                with ZipFile(shard) as archive:
                    self._shard_of |= dict.fromkeys(archive.namelist(), shard)
            except BadZipFile:
                shard.unlink(missing_ok=True)  # Its photos are embedded again.

"""Text to unit vectors, always in float32: it is a small share of the time, and int8 harms it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from itertools import chain
from typing import Any

import numpy as np

from countpipe.encoders.runtime import converted, open_session
from countpipe.encoders.spec import EncoderSpec
from countpipe.progress import CORES

PROMPTS = ("{}", "a {}", "a photo of a {}", "a photo of the {}")


def unit(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors.astype(np.float32)
    return vectors / np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None].clip(1e-9)


class TextEncoder:
    def __init__(self, spec: EncoderSpec) -> None:
        self.spec = spec
        self.name_vector = lru_cache(maxsize=20_000)(self._name_vector)

    @cached_property
    def _session(self) -> Any:
        # Without prepacking the weights are only mapped, so opening takes no time.
        return open_session(converted(self.spec) / "text.onnx", threads=min(CORES, 4), prepack=False)

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(converted(self.spec) / "tokenizer.json"))
        tokenizer.encode_special_tokens = True  # A name that spells "<|endoftext|>" is only text.
        return tokenizer

    def embed(self, prompts: Sequence[str]) -> np.ndarray:
        """One vector for each prompt. One that is too long for the encoder is the mean of its parts."""
        parts = [self._parts(prompt) for prompt in prompts]
        vectors = np.split(self._run(list(chain(*parts))), np.cumsum(list(map(len, parts)))[:-1])
        return unit(np.stack([group.mean(0) for group in vectors]))

    def knows(self, word: str) -> bool:
        """Whether a word is common enough to be in the encoder's vocabulary whole, as it is or as a plural."""
        return all(
            any(self._tokenizer.token_to_id(f"{part}{ending}</w>") is not None for ending in ("", "s", "es"))
            for part in re.findall(r"[^\W\d]+", word)
        )

    def _name_vector(self, name: str) -> np.ndarray:
        """The mean over the phrasings of a canonical name that fit, which is steadier than any one of them."""
        phrasings = [self._parts(prompt.format(name)) for prompt in PROMPTS]
        return unit(self._run([parts[0] for parts in phrasings if len(parts) == 1] or phrasings[0]).mean(0))

    def _parts(self, prompt: str) -> list[list[int]]:
        assert self.spec.architecture.text
        start, *ids, end = self._tokenizer.encode(prompt).ids
        room = self.spec.architecture.text.context - 2
        return [[start, *ids[first : first + room], end] for first in range(0, max(1, len(ids)), room)]

    def _run(self, prompts: list[list[int]]) -> np.ndarray:
        longest = max(map(len, prompts))
        ids = np.array([prompt + [0] * (longest - len(prompt)) for prompt in prompts], dtype=np.int64)
        return self._session.run(None, {"ids": ids})[0]


_text_encoder = cache(TextEncoder)


def text_encoder(spec: EncoderSpec) -> TextEncoder:
    return _text_encoder(spec.conversion)

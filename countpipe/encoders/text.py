"""Text to unit vectors, always in float32: it is a small share of the time, and int8 harms it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np

from countpipe.encoders.runtime import converted, open_session
from countpipe.encoders.spec import EncoderSpec
from countpipe.errors import InputError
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
        """One vector for each prompt. A prompt that the encoder would cut short is refused."""
        return self._run([self._fitting(prompt, [prompt])[0] for prompt in prompts])

    def _name_vector(self, name: str) -> np.ndarray:
        """The mean over several phrasings of a canonical name, which is steadier than any one of them."""
        return unit(self._run(self._fitting(name, [prompt.format(name) for prompt in PROMPTS])).mean(0))

    def _fitting(self, name: str, prompts: list[str]) -> list[list[int]]:
        assert self.spec.architecture.text
        context = self.spec.architecture.text.context
        fitting = [ids for prompt in prompts if len(ids := self._tokenizer.encode(prompt).ids) <= context]
        if not fitting:
            raise InputError(f"the object's name {name!r} is too long: the encoder reads {context - 2} word pieces")
        return fitting

    def _run(self, prompts: list[list[int]]) -> np.ndarray:
        longest = max(map(len, prompts))
        ids = np.array([prompt + [0] * (longest - len(prompt)) for prompt in prompts], dtype=np.int64)
        return self._session.run(None, {"ids": ids})[0]


_text_encoder = cache(TextEncoder)


def text_encoder(spec: EncoderSpec) -> TextEncoder:
    return _text_encoder(spec.conversion)

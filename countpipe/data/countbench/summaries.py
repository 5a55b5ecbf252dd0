"""The object that each caption counts: from an OpenAI model, or from CountBenchQA where there is no key."""

from __future__ import annotations

import json
import os
import re
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import openai
import pandas as pd

from countpipe.data.countbench.objects import object_of_question, without_numbers
from countpipe.data.countbench.prompt import INSTRUCTIONS, SCHEMA
from countpipe.errors import CountpipeError
from countpipe.files import atomically, digest
from countpipe.progress import in_threads, progress

PUBLIC_SOURCE = "CountBenchQA"
# With this many failures in a row, the fault is not in one caption or one moment.
FAILURES_TO_STOP = 8


class Reply(msgspec.Struct):
    status: str
    """``ok``, ``refused``, ``cut off``, ``malformed``, or ``failed``, which alone is asked again on the next run."""
    text: str = ""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached: bool = False


class _Answer(msgspec.Struct):
    object: str


@dataclass(frozen=True)
class OpenAISettings:
    model: str
    base_url: str | None
    concurrency: int
    timeout_seconds: float
    retries: int
    max_tokens: int


def api_key() -> str:
    return os.environ.get("OPENAI_API_KEY", "").strip()


def summarize(records: pd.DataFrame, settings: OpenAISettings, cache: Path) -> pd.DataFrame:
    """A row for each record, with ``object`` (missing where there is none), its ``source`` and its ``status``."""
    public = records["question"].map(object_of_question)
    if api_key():
        captions = list(dict.fromkeys(records["caption"]))
        with Summarizer(settings, cache) as summarizer:
            asked = in_threads(summarizer.reply, captions, settings.concurrency)
            reply_to = dict(
                zip(captions, progress("Summarizing", len(captions), iterable=asked, unit="caption"), strict=True)
            )
        if all(reply.status == "failed" for reply in reply_to.values()):
            raise CountpipeError(summarizer.last_cause)
        replies, source = [reply_to[caption] for caption in records["caption"]], settings.model
    else:
        replies, source = [Reply("ok", name) for name in public.fillna("")], PUBLIC_SOURCE
    table = pd.DataFrame(map(msgspec.structs.asdict, replies), index=records.index)
    objects = table.pop("text").map(without_numbers).astype("str")
    table.loc[(table["status"] == "ok") & objects.isna(), "status"] = "no object"
    table.loc[records["caption"].duplicated() & bool(api_key()), "cached"] = True
    return (
        records[["row", "caption", "count"]].assign(object=objects, source=source, question_object=public).join(table)
    )


class Summarizer:
    def __init__(self, settings: OpenAISettings, cache: Path) -> None:
        if not (api_key().isascii() and api_key().isprintable()):
            raise CountpipeError("OPENAI_API_KEY holds characters that no key has")
        self.settings, self.cache = settings, cache
        self.stopped: CountpipeError | None = None
        self.failures = 0
        self.last_cause = ""
        self.first_request = threading.Lock()
        self.has_answered = False
        self.client = openai.OpenAI(
            api_key=api_key(),
            base_url=settings.base_url or os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1",
            timeout=settings.timeout_seconds,
            max_retries=settings.retries,
            http_client=openai.DefaultHttpxClient(event_hooks={"response": [_no_retry_without_quota]}),
        )

    def __enter__(self) -> Summarizer:
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()

    def reply(self, caption: str) -> Reply:
        asked_of = str(self.client.base_url), self.settings.model, self.settings.max_tokens
        file = self.cache / f"{digest(caption, INSTRUCTIONS, SCHEMA, *asked_of)}.json"
        try:
            return msgspec.structs.replace(msgspec.json.decode(file.read_bytes(), type=Reply), cached=True)
        except (FileNotFoundError, msgspec.DecodeError):
            pass
        # Requests go one at a time until one is answered, so that a wrong key costs a single request.
        with self.first_request:
            reply = None if self.has_answered else self._ask(caption)
        reply = reply or self._ask(caption)
        if reply.status != "failed":
            with atomically(file) as draft:
                draft.write_bytes(msgspec.json.encode(reply))
        return reply

    def _ask(self, caption: str) -> Reply:
        if self.stopped:
            raise self.stopped
        try:
            completion = self.client.chat.completions.create(
                model=self.settings.model,
                messages=[
                    {"role": "system", "content": INSTRUCTIONS},
                    {"role": "user", "content": json.dumps({"caption": caption}, ensure_ascii=False)},
                ],
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": "counted", "strict": True, "schema": SCHEMA},
                },
                max_completion_tokens=self.settings.max_tokens,
            )
        except (openai.APIError, json.JSONDecodeError) as error:
            return self._failed(error)
        if not getattr(completion, "choices", None):
            return self._failed(ValueError())
        self.failures, self.has_answered = 0, True
        return _read(completion)

    def _failed(self, error: Exception) -> Reply:
        self.failures += 1
        self.last_cause, is_lasting = _diagnosis(error, self.client.base_url.host, self.settings.model)
        is_unreachable = type(error) is openai.APIConnectionError and not self.has_answered
        if is_lasting or is_unreachable or self.failures >= FAILURES_TO_STOP:
            self.stopped = CountpipeError(f"{self.last_cause}. The answers so far are kept")
            raise self.stopped from None
        return Reply("failed")


def _diagnosis(error: Exception, server: str, model: str) -> tuple[str, bool]:
    """The cause, and whether every other request would fail in the same way."""
    # The server's own message is left out, because it may quote the key. Its codes pass only if they are plain words.
    status = getattr(error, "status_code", None)
    code, kind, parameter = (_plain_word(getattr(error, name, None)) for name in ("code", "type", "param"))
    details = ", ".join(filter(None, (f"HTTP {status}" if status else type(error).__name__, code, parameter)))
    if "insufficient_quota" in (code, kind):
        return f"the quota of this key at {server} is used up", True
    if status == 401:
        return f"{server} refused the key ({details}): check OPENAI_API_KEY", True
    if status == 403 and (code == "model_not_found" or model in str(error)):
        return f"this key may not use the model {model!r} at {server} ({details}): set openai.model to another", True
    if status == 403:
        return f"{server} denied access ({details}): the key's project or this region may not use {model!r}", True
    if status == 404 or code == "model_not_found":
        return f"{server} has no model {model!r}, or the base URL is wrong ({details})", True
    if status == 429:
        return f"{server} keeps limiting the rate ({details}): lower openai.concurrency, or run again later", False
    if status in (400, 422):
        advice = f"{model!r} must take a JSON schema and max_completion_tokens; check openai.model and max_tokens"
        return f"{server} rejected the request ({details}): {advice}", code.startswith("unsupported_")
    if isinstance(error, ValueError):
        return f"{server} does not reply as a Chat Completions server does: check the base URL", False
    return f"{server} is not answering ({details})", False


def _plain_word(value: object) -> str:
    return value if isinstance(value, str) and re.fullmatch(r"[a-z_.]{1,40}", value) and value != api_key() else ""


def _no_retry_without_quota(response: Any) -> None:
    # An empty quota comes as a 429, which the client would retry in vain.
    if response.status_code == 429 and b"insufficient_quota" in response.read():
        response.headers["x-should-retry"] = "false"


def _read(completion: Any) -> Reply:
    choice, usage = completion.choices[0], completion.usage
    tokens: dict[str, Any] = {name: getattr(usage, name, None) or 0 for name in ("prompt_tokens", "completion_tokens")}
    if getattr(choice.message, "refusal", None) or choice.finish_reason == "content_filter":
        return Reply("refused", **tokens)
    if choice.finish_reason == "length":
        return Reply("cut off", **tokens)
    try:
        text = msgspec.json.decode(getattr(choice.message, "content", None) or "", type=_Answer).object
    except msgspec.DecodeError:
        return Reply("malformed", **tokens)
    return Reply("ok", text.replace(api_key(), "") if len(api_key()) >= 12 else text, **tokens)

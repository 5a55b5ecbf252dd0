"""Running the shard function on a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from countpipe.encoders.spec import EncoderSpec
from countpipe.errors import CountpipeError

WAIT_SECONDS = 60


def embed_on_cluster(
    scheduler: str, embed_shard: Callable[..., int], spec: EncoderSpec, folder: Path, shards: Sequence[Sequence[object]]
) -> Iterator[int]:
    """Yield each shard's size as it is finished. Dask reruns the shards of a worker that dies."""
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise CountpipeError("a Dask scheduler is set, but Dask is not installed: run `uv sync --extra dask`") from None
    try:
        client = Client(scheduler, timeout=WAIT_SECONDS / 4, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CountpipeError(f"the Dask scheduler at {scheduler} cannot be reached: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WAIT_SECONDS)
        except TimeoutError:
            raise CountpipeError(f"the Dask scheduler at {scheduler} has no workers") from None
        # A worker runs a task on each of its threads, so a task needs only one.
        futures = [client.submit(embed_shard, spec, folder, shard, threads=1, pure=False) for shard in shards]
        for future in as_completed(futures, loop=client.loop):
            yield future.result()

import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from countpipe.encoders import store as store_module
from countpipe.encoders.spec import CLIP_B32, EncoderSpec
from countpipe.encoders.store import Store, Wanted
from countpipe.files import file_digest
from countpipe_tests.support.commands import free_port, running, wait_for
from countpipe_tests.support.pictures import write_files

SPEC = EncoderSpec(CLIP_B32)


def wanted(folder, seeds):
    write_files(folder, {f"{place}.png": seed for place, seed in enumerate(seeds)})
    return [Wanted(str(file), file_digest(file)) for file in (folder / f"{place}.png" for place in range(len(seeds)))]


def vectors(store, photos):
    return [store.get(photo.key)["vector"].tolist() for photo in photos]


def test_a_photo_is_embedded_once_by_its_content(tmp_path):
    assert Store(tmp_path, SPEC).embed(wanted(tmp_path / "a", [1, 2, 2])) == 2
    assert Store(tmp_path, SPEC).embed(wanted(tmp_path / "b", [2, 1, 3])) == 1


def test_features_do_not_depend_on_the_other_photos(tmp_path):
    photos, together, alone = wanted(tmp_path, [1, 2, 3]), Store(tmp_path / "a", SPEC), Store(tmp_path / "b", SPEC)
    together.embed(photos)
    alone.embed(photos[1:2])
    assert vectors(together, photos[1:2]) == vectors(alone, photos[1:2])


def test_precisions_never_mix(tmp_path):
    Store(tmp_path, EncoderSpec(CLIP_B32, "int8")).embed(photos := wanted(tmp_path, [1]))
    assert photos[0].key not in Store(tmp_path, EncoderSpec(CLIP_B32, "float16"))


@pytest.mark.parametrize("damage", [lambda shard: shard[:-200], lambda shard: shard[:200] + b"damaged" + shard[207:]])
def test_a_damaged_shard_is_made_again(damage, tmp_path):
    (store := Store(tmp_path, SPEC)).embed(photos := wanted(tmp_path, [1, 2]))
    expected, (shard,) = vectors(store, photos), store.folder.iterdir()
    shard.write_bytes(damage(shard.read_bytes()))
    store = Store(tmp_path, SPEC)
    assert [store.features(photo)["vector"].tolist() for photo in photos] == expected


@pytest.mark.slow
def test_dask_gives_the_local_result_even_if_a_worker_is_killed(tmp_path, monkeypatch):
    from distributed import Client

    monkeypatch.setattr(store_module, "SHARD_SIZE", 20)
    photos, address = wanted(tmp_path / "photos", range(300)), f"tcp://127.0.0.1:{(port := free_port())}"
    local, shared = Store(tmp_path / "local", SPEC), Store(tmp_path / "shared", SPEC)
    dask, loopback = (
        (sys.executable, "-m", "dask"),
        ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
    )
    worker = (*dask, "worker", address, "--nthreads", 1, "--no-nanny", *loopback)
    with running(*dask, "scheduler", "--port", port, *loopback), running(*worker) as doomed, running(*worker):
        with Client(address, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        with ThreadPoolExecutor() as pool:
            embedding = pool.submit(shared.embed, photos, address)
            wait_for(lambda: list(shared.folder.glob("[!.]*.zip")), pause=0.02)
            doomed.send_signal(signal.SIGKILL)
            assert not embedding.done()
            assert embedding.result(300) == 300
    local.embed(photos)
    assert vectors(shared, photos) == vectors(local, photos)

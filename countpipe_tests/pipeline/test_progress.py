"""``countpipe run --progress json``, followed as another program would."""

import json
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from countpipe.home import Home
from countpipe.pipeline.locks import dataset_lock
from countpipe_tests.support.commands import PROGRAMS, command, environment

pytestmark = pytest.mark.slow
RUN = ["run", "--progress=json", "--model=mlp", "--set=shapes.train_images=10", "--set=shapes.test_images=2"]


@contextmanager
def followed_until(words, *arguments):
    line = [PROGRAMS / "countpipe", *RUN, *arguments]
    with subprocess.Popen(
        line, env=environment(), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            assert any(words in line for line in process.stdout)
            yield process
        finally:
            process.kill()


def test_a_run_can_be_stopped_and_the_next_one_reports_its_steps_and_outcome():
    with followed_until("Training", "--set=mlp.epochs=100000", "--set=mlp.patience=100000") as process:
        process.send_signal(signal.SIGTERM)
        printed, complaints = process.stdout.read(), process.stderr.read()
    assert json.loads(printed.splitlines()[-1]) == {"event": "failed", "error": "the run was stopped"}
    assert "Traceback" not in complaints

    *steps, last = map(json.loads, command(*RUN, "--set=mlp.epochs=2").stdout.splitlines())
    assert {"event": "progress", "step": "Training the mlp model", "share": 0.5} in steps
    assert (last["event"], last["decisions"][0]["version"]) == ("finished", 1)
    assert last["outcome"]
    assert Path(last["reports"][0]).is_file()


def test_a_run_ends_when_nobody_reads_it_even_while_it_waits():
    with dataset_lock(Home(), "shapes", "a long run"), followed_until("Waiting for a long run") as process:
        process.stdout.close()
        assert process.wait(60) != 0
        assert "Traceback" not in process.stderr.read()


def test_a_refusal_is_the_last_line(tmp_path):
    result = command(*RUN, "--dataset", tmp_path)
    assert result.returncode == 1
    assert json.loads(result.stdout.splitlines()[-1])["error"].startswith(f"{tmp_path} holds no labels")

"""Running the real command, and other programs, as a user would."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

REPOSITORY = Path(__file__).parents[2]
PROGRAMS = Path(sys.executable).parent
TINY_SETTINGS = {
    "shapes": {"train_images": 70, "test_images": 12},
    "mlp": {"width": 128, "epochs": 50, "patience": 50, "learning_rate": 5e-3},  # Enough to beat a constant.
    "instance": {"epochs": 3},
    "point": {"steps": 30},
}
TINY = [f"--set={group}.{key}={value}" for group, values in TINY_SETTINGS.items() for key, value in values.items()]


def environment(home=None, **more):
    values = os.environ | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"} | {k: str(v) for k, v in more.items()}
    return values | ({"COUNTPIPE_HOME": str(home)} if home else {})


def command(*arguments, home=None, cwd=None, **more):
    line = [PROGRAMS / "countpipe", *map(str, arguments)]
    return subprocess.run(line, env=environment(home, **more), cwd=cwd, capture_output=True, text=True, timeout=900)


def succeed(*arguments, **options):
    result = command(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def refuse(*arguments, **options):
    result = command(*arguments, **options)
    assert result.returncode == 1, result.stdout + result.stderr
    assert "Traceback" not in result.stderr
    return result.stderr


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=180, pause=0.3):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(pause)
    return value


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, timeout=10).is_success


@contextmanager
def running(*line, url=None, cwd=None, env=None):
    """A program in a process group of its own, which ends with the block."""
    process = subprocess.Popen(list(map(str, line)), env=env or environment(), cwd=cwd, start_new_session=True)
    try:
        if url:
            wait_for(lambda: process.poll() is not None or answers(url))
            assert process.poll() is None
        yield process
    finally:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(30)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

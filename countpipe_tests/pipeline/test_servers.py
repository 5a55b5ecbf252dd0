"""``countpipe ui`` leaves nothing running."""

import re
import signal
import subprocess

import psutil
import pytest

from countpipe_tests.support.commands import answers, environment, free_port, wait_for

pytestmark = pytest.mark.slow


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP], ids=lambda stop: stop.name)
def test_the_servers_stop_even_when_a_script_started_them_in_the_background(stop, tmp_path):
    dagster, mlflow = free_port(), free_port()
    script = f"countpipe ui --dagster-port {dagster} --mlflow-port {mlflow} > ui.log 2>&1 & echo $!"
    started = subprocess.check_output(
        ["sh", "-c", script], cwd=tmp_path, env=environment(), preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL)
    )
    family = [ui := psutil.Process(int(started))]
    try:
        wait_for(
            lambda: answers(f"http://127.0.0.1:{dagster}/server_info") and answers(f"http://127.0.0.1:{mlflow}/health")
        )
        family += ui.children(recursive=True)
        assert len(family) > 4
        ui.send_signal(stop)
        wait_for(lambda: not any(map(is_alive, family)), 90)
    finally:
        for process in filter(is_alive, family):
            process.kill()
    assert not re.search(r"Traceback|\wWarning: ", (tmp_path / "ui.log").read_text())

import math
import os
import subprocess
import sys

import pytest

from countpipe import progress
from countpipe_tests.support.pictures import write_files

V1 = "4:memory:/\n1:cpu,cpuacct:/docker/abc\n0::/"


@pytest.mark.parametrize(
    ("groups", "files", "quota"),
    [
        ("0::/", {"cpu.max": "150000 100000\n"}, 1.5),
        ("0::/", {"cpu.max": "max 100000\n"}, math.inf),
        ("0::/pod/job", {"pod/job/cpu.max": "800000 100000", "pod/cpu.max": "200000 100000"}, 2),
        (V1, {"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        (V1, {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, math.inf),
        (V1, {}, math.inf),
    ],
)
def test_a_containers_quota_is_found(tmp_path, groups, files, quota):
    write_files(tmp_path, {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": files[name] for name in files})
    assert progress.cpu_quota(tmp_path) == quota


@pytest.mark.parametrize(("variable", "cores"), [("", 2), ("6", 6), ("0", 2), ("many", 2)])
def test_the_variable_overrides_the_quota(monkeypatch, capsys, variable, cores):
    monkeypatch.setattr(progress, "visible_cores", lambda: 24)
    monkeypatch.setattr(progress, "cpu_quota", lambda: 1.5)
    monkeypatch.setenv("COUNTPIPE_CORES", variable)
    assert progress.usable_cores() == cores
    assert ("COUNTPIPE_CORES" in capsys.readouterr().err) == (variable in ("0", "many"))


def test_numpy_keeps_to_the_cores_that_it_is_given():
    script = (
        "import countpipe.progress as p; p.share_cores(); import numpy, threadpoolctl;"
        "print(max([1, *(pool['num_threads'] for pool in threadpoolctl.threadpool_info())]))"
    )
    plain = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    assert subprocess.check_output([sys.executable, "-c", script], env=plain | {"COUNTPIPE_CORES": "1"}) == b"1\n"


def test_progress_reaches_a_log_as_whole_lines(capfd):
    list(progress.progress("Counting", 3, iterable=range(3), unit="photo", delay=0, mininterval=0))
    log = capfd.readouterr().err
    assert "\r" not in log and "\x1b" not in log
    assert [line.split()[2] for line in log.splitlines()][:4] == ["0/3", "1/3", "2/3", "3/3"]


def test_a_watcher_hears_of_every_step(monkeypatch):
    heard = []
    monkeypatch.setattr(progress, "WATCHERS", [lambda *news: heard.append(news)])
    assert list(progress.progress("Counting", 2, iterable=iter("ab"))) == ["a", "b"]
    assert heard == [("Counting", 0), ("Counting", 0.5), ("Counting", 1)]

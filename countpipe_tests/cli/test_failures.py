import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from sqlalchemy import create_engine, text
from sqlalchemy.exc import DatabaseError

from countpipe.cli.failures import plain_message
from countpipe_tests.support.commands import PROGRAMS, environment
from countpipe_tests.support.pictures import write_files


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_one_line(tmp_path):
    with Path("/dev/full").open("w") as full:
        line = [PROGRAMS / "countpipe", "count", tmp_path, "-o", "dog"]
        result = subprocess.run(line, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "the disk is full" in result.stderr


def test_sigterm_is_one_line_and_leaves_valid_json(tmp_path):
    write_files(tmp_path, {"0.png": b"damaged"} | {f"{number}.png": number for number in range(1, 40)})
    line = [PROGRAMS / "countpipe", "count", tmp_path, "-o", "dog", "--format", "json"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline().startswith('[{"image"')
        process.send_signal(signal.SIGTERM)
        assert process.stdout.read().endswith("]\n")
        said = [line for line in process.stderr.read().splitlines() if not line.startswith("Counting:")]
    assert (process.returncode, said) == (143, ["countpipe: stopped by SIGTERM. What was finished is kept"])


def test_a_damaged_database_is_found_inside_another_librarys_error(tmp_path):
    (tmp_path / "mlflow.db").write_bytes(b"not a database" * 100)
    with pytest.raises(DatabaseError) as raised, create_engine(f"sqlite:///{tmp_path}/mlflow.db").connect() as database:
        database.execute(text("SELECT * FROM runs"))
    assert "is damaged (file is not a database)" in plain_message(raised.value)


def test_a_full_database_is_a_full_disk():
    database = sqlite3.connect(":memory:")
    database.execute("PRAGMA max_page_count = 1")
    with pytest.raises(sqlite3.Error) as raised:
        database.execute("CREATE TABLE runs (name)")
    assert "the disk is full" in plain_message(raised.value)


def test_a_bug_keeps_its_traceback():
    assert plain_message(KeyError("image")) is None
    assert plain_message(ModuleNotFoundError(name="misspelt")) is None


def test_a_stop_that_lands_in_a_finalizer_still_stops_the_command():
    program = """
import os, signal, time, weakref
from countpipe import cli

@cli.app.command()
def work():
    weakref.finalize(set(), lambda: (os.kill(os.getpid(), signal.SIGTERM), time.sleep(5)))
    time.sleep(20)

cli.main()
"""
    assert subprocess.run([sys.executable, "-c", program, "work"], env=environment()).returncode == 143

"""Both web UIs for a home, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Collection

from countpipe.errors import CountpipeError
from countpipe.home import Home
from countpipe.pipeline.instance import open_instance
from countpipe.pipeline.links import announce_servers
from countpipe.pipeline.locks import fail_dead_runs
from countpipe.pipeline.partitions import add_partitions, known_datasets

HOST = "127.0.0.1"
_FIRST_PAGES = {"MLflow": "/#/models"}


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _stop(processes: Collection[subprocess.Popen]) -> None:
    for process in processes:
        process.terminate()
    for process in processes:
        try:
            process.wait(90)  # Dagster gives its own servers a minute, and killing it sooner would leave them running.
        except subprocess.TimeoutExpired:
            process.kill()


def _stop_on_signals() -> None:
    """A script's background jobs start with SIGINT ignored. Dagster would inherit that, and then ignore SIGTERM too."""
    signals = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As nohup leaves it.
        signals.append(signal.SIGHUP)

    def interrupt(number: int, frame: object) -> None:
        for one in signals:  # A second signal must not cut the stopping short.
            signal.signal(one, signal.SIG_IGN)
        raise KeyboardInterrupt

    for one in signals:
        signal.signal(one, interrupt)


def serve(home: Home, dagster_port: int, mlflow_port: int, retrain: bool) -> None:
    """Run Dagster, with its daemon, and MLflow until interrupted."""
    from countpipe.tracking.connection import database_uri, outside_uri
    from countpipe.tracking.registry import Registry

    store = outside_uri() or database_uri(home)
    ports = {"Dagster": dagster_port} | ({} if store.startswith("http") else {"MLflow": mlflow_port})
    for name, port in ports.items():
        if _is_listening(port):
            raise CountpipeError(f"port {port} is in use: choose another with --{name.lower()}-port")
    urls = {name: f"http://{HOST}:{port}" for name, port in ports.items()}
    os.environ.update({f"COUNTPIPE_{name.upper()}_URL": url for name, url in urls.items()})
    Registry(home).client  # noqa: B018  (It creates the database, which two servers must not do at once.)
    with open_instance(home) as instance:
        add_partitions(instance, *known_datasets())
        fail_dead_runs(home, instance)
        announce_servers(instance, urls["Dagster"], urls.get("MLflow"))
    environment = os.environ | {
        "COUNTPIPE_HOME": str(home.root),
        "DAGSTER_HOME": str(home.dagster),
        "PYTHONWARNINGS": os.environ.get("PYTHONWARNINGS", "ignore"),  # The servers warn of their own code.
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # With one worker, this takes MLflow from 2.5 GB to 0.4.
        **({"COUNTPIPE_RETRAIN": "on"} if retrain else {}),
    }
    commands = {
        "Dagster": ["dagster", "dev", "--module-name", "countpipe.definitions", "--log-level", "warning"],
        "MLflow": [
            "mlflow",
            "ui",
            "--backend-store-uri",
            store,
            "--workers",
            "1",
            "--uvicorn-opts",
            "--log-level warning",
        ],
    }
    _stop_on_signals()
    processes: dict[str, subprocess.Popen] = {}
    try:
        for name, port in ports.items():
            command = [sys.executable, "-m", *commands[name], "--host", HOST, "--port", str(port)]
            processes[name] = subprocess.Popen(command, env=environment)
        while not (ended := [name for name, process in processes.items() if process.poll() is not None]):
            for name in [name for name, port in ports.items() if _is_listening(port)]:
                del ports[name]
                print(f"{name}: {urls[name]}{_FIRST_PAGES.get(name, '')}", flush=True)
            time.sleep(0.5)
    finally:
        _stop(processes.values())
    raise CountpipeError(f"{ended[0]}'s server stopped; its own message is above")

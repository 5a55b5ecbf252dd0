"""``countpipe app``."""

import os
import sys
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer


def app(
    folder: Annotated[Path | None, typer.Argument(help="A folder of photos. Without one, drop photos in.")] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="By default 8642, or the next free one.")] = None,
    host: Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs a token.")] = "127.0.0.1",
    browser: Annotated[bool, typer.Option(help="Open the app in the default browser.")] = True,
) -> None:
    """Count, correct and retrain in a browser."""
    from countpipe.app.guard import Access
    from countpipe.app.server import serve

    def announce(link: str) -> None:
        print(f"countpipe is at {link}\nKeep this window open while you work. Ctrl+C stops it.", flush=True)
        if browser and sys.stdout.isatty() and _has_desktop():
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()

    with suppress(KeyboardInterrupt):
        serve(folder, Access.for_host(host, os.environ.get("COUNTPIPE_APP_TOKEN")), port, announce)


def _has_desktop() -> bool:
    """Without one, ``webbrowser`` would start a text browser in this terminal."""
    return sys.platform in ("darwin", "win32") or bool(os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"})

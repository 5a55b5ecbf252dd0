"""The web application, and serving it."""

from __future__ import annotations

import json
import mimetypes
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from countpipe.app.api import collections, learning, photos, plan, results
from countpipe.app.api.context import Services
from countpipe.app.collection import RELEASE, NotFound
from countpipe.app.counting import Counting
from countpipe.app.guard import Access, Guard
from countpipe.app.learning import Learning
from countpipe.app.library import Library
from countpipe.errors import CountpipeError
from countpipe.home import Home

USUAL_PORTS = range(8642, 8662)
STATIC = Path(__file__).with_name("static")

mimetypes.add_type("text/javascript", ".js")  # Windows' registry may call it plain text, which is not run.


def build_app(folder: Path | None = None, access: Access | None = None) -> FastAPI:
    home = Home()
    trainer = Learning(home)
    services = Services(Library(home, folder), Counting(trainer.is_running), trainer)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        services.counting.start()
        yield
        services.learning.stop()
        services.counting.stop()
        services.library.close()

    # FastAPI's own documentation pages load scripts from the network.
    app = FastAPI(title="countpipe", version=RELEASE, lifespan=lifespan, docs_url=None, redoc_url=None)
    app.state.services = services
    for part in (collections, plan, photos, learning, results):
        app.include_router(part.router, prefix="/api")
    app.mount("/", StaticFiles(directory=STATIC, html=True))
    for kind in (CountpipeError, OSError, RequestValidationError):
        app.add_exception_handler(kind, _plain_error)
    app.add_middleware(Guard, access=access or Access())
    return app


def _plain_error(_: Request, error: Exception) -> JSONResponse:
    """A status of 500 or more tells the page to keep an edit and send it again."""
    status, message = 404 if isinstance(error, NotFound) else 507 if isinstance(error, OSError) else 400, str(error)
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        status, message = 422, f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"
    return JSONResponse({"detail": message.encode(errors="backslashreplace").decode()}, status)


def serve(folder: Path | None, access: Access, port: int | None, announce: Callable[[str], None]) -> None:
    """``announce`` is given the address to open, once connections to it will be answered."""
    app = build_app(folder, access)
    with _listener(access.host, port) as listener:
        announce(_link(access, listener.getsockname()[1]))
        # There is no access log, since the first address holds the token.
        config = uvicorn.Config(app, log_level="warning", ws="none", proxy_headers=False, timeout_graceful_shutdown=3)
        uvicorn.Server(config).run([listener])


def _listener(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for usual in USUAL_PORTS if port is None else ():
        with suppress(OSError):
            return socket.create_server((host, usual), family=family)
    try:
        return socket.create_server((host, port or 0), family=family)
    except OSError as error:
        raise CountpipeError(f"cannot listen on {host}, port {port}: {error.strerror}") from None


def _link(access: Access, port: int) -> str:
    host = socket.gethostname() if access.host in ("0.0.0.0", "::") else access.host
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/" + (f"?token={access.token}" if access.token else "")


if __name__ == "__main__":
    print(json.dumps(build_app().openapi()))

"""Trained models, and training a new one."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from countpipe.app.api.context import App, Open
from countpipe.app.collection import NotFound
from countpipe.app.schema import LearningState, TrainedModel
from countpipe.app.trained import trained_models

router = APIRouter()
# The report runs no scripts, and in a sandbox it could do nothing in the app's name if it did.
REPORT_POLICY = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"


@router.get("/models")
def models() -> list[TrainedModel]:
    return trained_models()


@router.post("/collections/{name}/learning", status_code=202)
def learn(app: App, collection: Open) -> LearningState:
    app.learning.start(collection)
    return app.learning.state(collection)


@router.delete("/collections/{name}/learning", status_code=204)
def stop_learning(app: App, collection: Open) -> None:
    if app.learning.state(collection).status == "running":
        app.learning.stop()


@router.get("/collections/{name}/report", response_class=HTMLResponse)
def report(app: App, collection: Open) -> HTMLResponse:
    if not (file := app.learning.report(collection)):
        raise NotFound("there is no report until a model has been trained on these photos")
    return HTMLResponse(file.read_bytes(), headers={"content-security-policy": REPORT_POLICY})

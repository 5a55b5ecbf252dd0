"""Digests of countpipe's own source. They are part of every stamp, so that no result outlives the code that made it."""

from functools import cache
from pathlib import Path

from countpipe.files import digest, file_digest

_PACKAGE = Path(__file__).parents[1]

# The packages that each stage of the work runs.
READING = ("data", "generating")
COUNTING = (*READING, "encoders", "kinds", "models", "counting", "evaluation")
TRAINING = (*COUNTING, "training")
REPORTING = (*TRAINING, "reporting", "tracking", "pipeline")


@cache
def code_version(packages: tuple[str, ...]) -> str:
    files = [file for name in packages for pattern in ("*.py", "*.html") for file in (_PACKAGE / name).rglob(pattern)]
    return digest({file.relative_to(_PACKAGE).as_posix(): file_digest(file) for file in files})

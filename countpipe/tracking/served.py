"""The model as ``mlflow models serve`` runs it. MLflow stores this file with each version."""

import base64
import binascii
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

import countpipe
from countpipe.counting.result import FIELDS
from countpipe.errors import InputError
from countpipe.progress import in_threads

MOST_ROWS = 1000


class ServedCounter(PythonModel):
    _skip_type_hint_validation = True  # The signature is given outright.

    def load_context(self, context: Any) -> None:
        self.counter = countpipe.load(context.artifacts["counter"])

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        """Rows of ``image`` (a photo's bytes in base64, never a path) and ``object``. One photo is looked at once."""
        if len(model_input) > MOST_ROWS:
            raise MlflowException.invalid_parameter_value(
                f"a request may have {MOST_ROWS} rows, not {len(model_input)}"
            )
        asked = list(zip(model_input["image"], model_input["object"], strict=True))
        rows_of: dict[str, list[int]] = {}
        for row, pair in enumerate(asked):
            if not all(isinstance(value, str) for value in pair):
                raise MlflowException.invalid_parameter_value(f"row {row}: image and object must both be text")
            rows_of.setdefault(pair[0], []).append(row)

        def count(image: str) -> dict:
            try:
                return self.counter.count_objects(_decoded(image), [asked[row][1] for row in rows_of[image]])
            except InputError as error:
                raise MlflowException.invalid_parameter_value(f"row {rows_of[image][0]}: {error}") from None

        results = dict(zip(rows_of, in_threads(count, rows_of), strict=True))
        rows = [{"object": name, **vars(results[image][name])} for image, name in asked]
        return pd.DataFrame(rows, columns=[*FIELDS[1:], "boxes"])


def _decoded(image: str) -> bytes:
    try:
        return base64.b64decode("".join(image.rpartition(";base64,")[2].split()), validate=True)
    except (binascii.Error, ValueError):
        raise InputError("image must be a photo's bytes in base64") from None


set_model(ServedCounter())

"""The model as ``mlflow models serve`` runs it.

MLflow stores this file, and a copy of the package, with each version. A program that has already imported a newer
countpipe runs the stored file against that, so the names used here must stay.
"""

from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

from countpipe.tracking.serving import answer_rows, ready_counter


class ServedCounter(PythonModel):
    _skip_type_hint_validation = True  # The signature is given outright.

    def load_context(self, context: Any) -> None:
        self.counter = ready_counter(context.artifacts["counter"])

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        return answer_rows(self.counter, model_input)


set_model(ServedCounter())

"""The point counter, which the pipeline knows only by its line in the registry of kinds."""

import pandas as pd
import pytest

import countpipe
from countpipe.home import Home
from countpipe_tests.support.crowds import crowd, write_points
from countpipe_tests.support.homes import metrics, run, versions

pytestmark = pytest.mark.slow


def test_points_are_trained_on_reported_and_registered_and_a_retrain_meets_that_champion(home, tmp_path):
    crowds = [crowd(seed, 3 + seed % 4, 4, second_share=0.4) for seed in range(12)]
    first = run(dataset=str(write_points(tmp_path / "tray", crowds[:10])))
    assert {"trained_point_counter", "champion"} < set(first.metadata)
    assert not {"trained_counter", "trained_mlp"} & set(first.metadata)
    assert "tray-point/1*" in versions(home)
    assert "Worst photos: tray-point version 1" in next(iter(first.reports)).read_text()

    counter, workspace = countpipe.load("models:/tray-point@champion"), Home().datasets / "tray"
    tested = pd.read_parquet(workspace / "photos.parquet").query("split == 'test'")
    errors = [
        abs(counter.count(path, name).count - len(boxes))
        for image, path in zip(tested["image"], tested["path"], strict=True)
        for name, boxes in crowds[int(image.removesuffix(".png"))][1].items()
    ]
    assert metrics(home, "tray")["counters"]["point"]["total"]["mae"] == pytest.approx(sum(errors) / len(errors))

    answered = set(workspace.glob("predictions/*"))
    run(dataset=str(write_points(tmp_path / "tray", crowds)), point={"steps": 4, "learning_rate": 1e-9})
    assert metrics(home, "tray")["contests"]["point"]["decision"].endswith("tray-point version 1 stays the champion")
    assert answered < set(workspace.glob("predictions/*"))  # Added photos do not make it answer the others again.

import shutil
from dataclasses import replace

import pytest
from typer.testing import CliRunner

import countpipe
from countpipe.cli import app
from countpipe.counting.bundle import SHIPPED
from countpipe.errors import CountpipeError
from countpipe.tracking.recording import Recorder
from countpipe.tracking.registry import DECISION
from countpipe_tests.support.elections import NUTS, champion_is_off_by, elect, registered
from countpipe_tests.support.homes import versions
from countpipe_tests.support.tables import counted_dataset

pytestmark = pytest.mark.usefixtures("registry")


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def test_a_first_fine_tune_that_is_worse_leaves_both_aliases_on_the_shipped_counter(home):
    decision, found = elect(0.35, "instance", start=SHIPPED)
    assert decision.startswith("not promoted: it does not beat the shipped counter")
    assert (found.promoted, found.verdict.tone) == (False, "bad")
    assert versions(home) == ["nuts/1*", "nuts-instance/1", "nuts-instance/2*"]
    assert countpipe.model_folder("models:/nuts@champion") == countpipe.model_folder("models:/nuts-instance@champion")
    assert countpipe.load("models:/nuts@champion").only_object == "nut"

    decision, found = elect(0.1, "instance", start=SHIPPED)
    assert decision.startswith("promoted: it beats the shipped counter")
    assert (found.promoted, found.verdict.tone) == (True, "good")
    assert champion_is_off_by("nuts") == champion_is_off_by("nuts-instance") == 0.1


@pytest.mark.slow
def test_the_datasets_champion_is_the_best_of_any_kind():
    elect(0.1, "instance")
    decision, found = elect(0.2, "mlp")
    assert decision.startswith("promoted")
    assert "nuts-mlp version 1, does not beat nuts-instance version 1" in found.verdict.headline
    assert champion_is_off_by("nuts") == 0.1
    elect(0.05, "mlp")
    assert champion_is_off_by("nuts") == 0.05


def test_when_spoiled_labels_are_restored_the_good_model_is_the_champion_again(home):
    elect(0.01)
    elect(0.5, dataset=replace(NUTS, counts=NUTS.counts.assign(count=NUTS.counts["count"] // 2)))
    assert champion_is_off_by("nuts") == champion_is_off_by("nuts-mlp") == 0.5
    assert elect(0.01)[0].startswith("promoted: it beats nuts-mlp version 2")
    assert versions(home) == ["nuts/1*", "nuts/2", "nuts-mlp/1*", "nuts-mlp/2"]
    decision, found = elect(0.01)
    assert (decision, found.promoted) == ("already the champion", False)


@pytest.mark.slow
def test_a_model_that_is_no_better_than_a_constant_is_the_champion_only_for_want_of_a_better_one():
    assert elect(0.9)[0].startswith("not promoted: it is no better than always answering 92")
    with pytest.raises(CountpipeError, match="The dataset's best is models:/nuts@champion"):
        countpipe.load("models:/nuts-mlp@champion")
    steady = replace(NUTS, counts=NUTS.counts.assign(count=165))
    _, found = elect(0.05, dataset=steady)
    assert "But do not rely on it: it is no better than always answering 165" in found.verdict.headline
    assert champion_is_off_by("nuts") == champion_is_off_by("nuts-mlp") == 0.05


@pytest.mark.slow
def test_one_photo_gives_a_champion_and_says_that_it_is_too_few():
    _, found = elect(0.05, dataset=counted_dataset(1, 0, 0))
    assert (found.promoted, found.too_few_photos, found.verdict.tone) == (True, True, "unsure")
    assert "too few photos to tell" in found.verdict.headline


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["gone", "damaged"])
def test_a_champion_whose_files_are_lost_blocks_nothing(fault, registry):
    elect(0.05)
    folder = registry.folder("nuts")
    if fault == "gone":
        shutil.rmtree(folder)
        with pytest.raises(CountpipeError, match="files of nuts version 1 are gone"):
            countpipe.load("models:/nuts@champion")
    else:
        (folder / "graph.onnx").write_bytes(b"junk")
    assert f"was the champion, but its files are {fault}" in elect(0.1)[0]
    assert champion_is_off_by("nuts") == 0.1


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["gone", "damaged"])
def test_a_model_whose_registered_files_are_lost_is_registered_again(fault, registry, home):
    elect(0.05)
    if fault == "gone":
        shutil.rmtree(home / "countpipe-data/artifacts")
    else:
        (registry.folder("nuts") / "model.json").write_text("{")
    elect(0.05)
    assert versions(home) == ["nuts/1", "nuts/2*", "nuts-mlp/1", "nuts-mlp/2*"]


@pytest.mark.slow
def test_a_champion_chosen_by_hand_says_so_and_gives_way_only_to_a_person():
    elect(0.2), elect(0.1)
    assert "The champion of nuts is now version 1" in command("models", "promote", "nuts-mlp", 1)
    assert command("models", "list").count("champion (chosen by hand)") == 2
    assert "chosen by hand, so it stays" in elect(0.1)[0]
    decision, found = elect(0.05, is_unattended=True)
    assert "chosen by hand, so it stays" in decision
    assert "To use it: countpipe models promote nuts nuts-mlp/3" in found.verdict.sentences
    assert champion_is_off_by("nuts") == champion_is_off_by("nuts-mlp") == 0.2

    assert "had been chosen by hand" in elect(0.02)[0]
    assert champion_is_off_by("nuts") == 0.02
    command("models", "promote", "nuts", "nuts-mlp/3")
    assert (champion_is_off_by("nuts"), champion_is_off_by("nuts-mlp")) == (0.05, 0.02)
    command("models", "release", "nuts")
    elect(0.02, is_unattended=True)
    assert champion_is_off_by("nuts") == 0.02


@pytest.mark.slow
def test_an_alias_moved_in_mlflow_is_a_choice_by_hand_also_in_a_registry_of_0_2_0(registry):
    for share in (0.2, 0.1):
        Recorder().set_tag(registered(share), DECISION, "promoted: validation MMAE 0.1")
    for number, by_hand in ((2, False), (1, True)):
        registry.client.set_registered_model_alias("nuts-mlp", "champion", number)
        assert registry.was_chosen_by_hand(registry.champion("nuts-mlp")) == by_hand
    elect(0.05)
    registry.client.set_registered_model_alias("nuts-mlp", "champion", 2)
    assert registry.was_chosen_by_hand(registry.champion("nuts-mlp"))


@pytest.mark.slow
def test_prune_shows_what_would_go_and_keeps_champions_aliases_and_the_newest(registry, home):
    for share in (0.2, 0.1, 0.4, 0.5, 0.6):
        elect(share)
    registry.client.set_registered_model_alias("nuts-mlp", "staging", 4)
    before, folders = versions(home), [registry.folder(f"nuts-mlp/{number}") for number in range(1, 6)]
    shown = command("models", "prune")
    assert "nuts-mlp version 3" in shown
    assert "Nothing was removed" in shown
    assert versions(home) == before

    command("models", "prune", "--yes")
    assert versions(home) == ["nuts/2*", "nuts-mlp/2*", "nuts-mlp/4", "nuts-mlp/5"]
    assert [folder.exists() for folder in folders] == [False, True, False, True, True]
    command("models", "promote", "nuts-mlp", 5)
    command("models", "promote", "nuts", 2)
    command("models", "prune", "--keep", 0, "--yes")
    assert champion_is_off_by("nuts") == 0.1

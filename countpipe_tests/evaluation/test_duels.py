from dataclasses import replace

import pytest

from countpipe.evaluation.duels import Judge
from countpipe.evaluation.promotion import hold_contest, loss_to_a_constant
from countpipe_tests.support.tables import counted_dataset, off_by

JUDGE = Judge(counted_dataset(train=14, validation=6))


def held_out(dataset, share):
    return {
        row.image: {"nut": round(row.count * (1 - share))}
        for row in dataset.listed_pairs("train", "validation").itertuples()
    }


@pytest.mark.parametrize(("share", "won"), [(0.05, True), (0.3, False), (0.4, False)])
def test_only_a_lower_error_wins(share, won):
    duel = JUDGE.duel(off_by(share), off_by(0.3))
    assert (duel.won, duel.photos, duel.is_held_out) == (won, 6, True)
    assert duel.holder_error == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize("validation", [2, 6, 30])
def test_between_equal_models_the_champion_rarely_changes(validation):
    judge = Judge(counted_dataset(train=14, validation=validation))
    duels = [
        judge.duel(*(off_by(0.1, 0.05, seed=2 * trial + side, photos_learned=20) for side in (0, 1)))
        for trial in range(20)
    ]
    assert sum(duel.challenger_error < duel.holder_error for duel in duels) >= 6
    assert sum(duel.won for duel in duels) <= 2


def test_a_gain_that_could_be_luck_is_believed_of_a_model_with_many_more_photos():
    challenger, holder = (off_by(0.1, 0.05, seed=seed, photos_learned=12) for seed in (0, 1))
    if JUDGE.duel(challenger, holder).challenger_error > JUDGE.duel(challenger, holder).holder_error:
        challenger, holder = holder, challenger
    assert "could be luck" in JUDGE.duel(challenger, holder).finding
    assert JUDGE.duel(replace(challenger, photos_learned=20), holder).won
    assert not JUDGE.duel(replace(holder, photos_learned=20), challenger).won


@pytest.mark.parametrize(("share", "won"), [(0.1, True), (0.5, False)])
def test_a_cross_validated_model_is_judged_by_its_held_out_answers_on_all_its_photos(share, won):
    by_heart = off_by(0, held_out=held_out(JUDGE.dataset, share), photos_learned=20)
    duel = JUDGE.duel(by_heart, off_by(0.3, photos_learned=0))
    assert (duel.won, duel.photos) == (won, 20)
    assert duel.challenger_error == pytest.approx(share, abs=0.01)
    assert JUDGE.duel(by_heart, off_by(0.3, photos_learned=20)).photos == 6


def test_a_cross_validated_champion_is_asked_about_photos_that_are_new_to_it():
    asked, known = set(), dict(list(held_out(JUDGE.dataset, 0.2).items())[:15])
    JUDGE.duel(off_by(0, held_out=held_out(JUDGE.dataset, 0.1)), off_by(0.2, asked=asked, held_out=known))
    assert len(asked) == 5
    assert not asked & known.keys()


def test_with_two_validation_photos_every_labelled_one_is_used_and_learning_by_heart_does_not_win():
    judge, shipped = Judge(counted_dataset(train=14, validation=2)), off_by(0.3, photos_learned=0)
    duel = judge.duel(off_by(0.1, photos_learned=16), shipped)
    assert (duel.won, duel.photos) == (True, 16)
    assert "too few photos to tell" in duel.finding
    assert not judge.duel(off_by(0.4, on_training_photos=0, photos_learned=16), shipped).won


@pytest.mark.parametrize(("share", "won"), [(0.05, True), (0.6, False)])
def test_one_photo_is_enough_to_choose_and_too_few_to_tell(share, won):
    judge, model = Judge(counted_dataset(1, 0, 0)), off_by(share, photos_learned=1)
    duel = judge.duel(model, off_by(0.3, photos_learned=0))
    assert duel.won == won
    assert duel.finding.endswith("on 1 labelled photo), though there are too few photos to tell")
    assert loss_to_a_constant(judge, model) is None


def test_a_slow_counter_is_asked_only_until_the_result_is_beyond_doubt():
    judge, asked = Judge(counted_dataset(train=10, validation=30)), set()
    assert judge.duel(off_by(0.05), off_by(0.5, asked=asked, is_slow=True)).won
    assert len(asked) == 5
    judge.duel(off_by(0.1, 0.05), off_by(0.1, 0.05, seed=1, asked=asked, is_slow=True))
    assert len(asked) == 30


def test_the_shipped_counter_is_asked_little_when_it_loses_on_every_photo_or_trails_the_champion():
    judge, asked = Judge(counted_dataset(train=10, validation=30)), set()
    shipped = off_by(0.12, asked=asked, is_slow=True, photos_learned=0)
    assert judge.duel(off_by(0.09), shipped).won
    assert not judge.duel(shipped, off_by(0.1, 0.05)).won
    assert len(asked) == 5


def test_stopping_early_rarely_lets_an_equal_model_beat_the_shipped_counter():
    judge = Judge(counted_dataset(train=4, validation=16))
    shipped = [off_by(0.1, 0.05, seed=100 + trial, is_slow=True, photos_learned=0) for trial in range(20)]
    assert sum(judge.duel(off_by(0.1, 0.05, seed=trial), one).won for trial, one in enumerate(shipped)) <= 4


def test_of_several_that_beat_the_holder_the_best_wins():
    holder, good, best, bad = (off_by(share) for share in (0.3, 0.2, 0.1, 0.5))
    assert hold_contest(JUDGE, holder, [good, best, bad]).winner is best
    assert hold_contest(JUDGE, holder, [bad, holder]).winner is holder


def test_a_constant_must_be_beaten_unless_the_model_is_perfect():
    assert loss_to_a_constant(JUDGE, off_by(0.1)) is None
    assert loss_to_a_constant(JUDGE, off_by(0.7)).holder == "always answering 92"
    always_ten = replace(JUDGE.dataset, counts=JUDGE.dataset.counts.assign(count=10))
    assert loss_to_a_constant(Judge(always_ten), off_by(0)) is None

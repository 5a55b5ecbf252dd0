import numpy as np
import pytest
import torch
from torch import nn

from countpipe.counting.batches import batched
from countpipe.counting.candidates import CUES
from countpipe.models.instance import InstanceHead
from countpipe.models.mlp import CountMlp
from countpipe.training.instance_examples import labelled
from countpipe.training.loop import as_batch, outputs


def example(length, seed=0, name=1):
    random = np.random.default_rng(seed)
    corners = random.random((length, 2), np.float32) * 0.8
    return {
        "meanings": random.integers(-31, 32, (length, 512), np.int8),
        "cues": random.normal(size=(length, CUES)).astype(np.float32),
        "boxes": np.hstack([corners, corners + 0.2]),
        "real": np.ones(length, bool),
        "name": np.array(name),
    }


@pytest.fixture
def head():
    torch.manual_seed(0)
    return InstanceHead(["cat"], [], CUES, rivals=3).eval()


def test_the_mlp_is_the_papers():
    kinds = [type(module) for module in CountMlp().modules()]
    assert (kinds.count(nn.Linear), kinds.count(nn.BatchNorm1d), kinds.count(nn.Dropout)) == (5, 4, 4)


@pytest.mark.parametrize(
    ("loss", "expected"), [("mmae", (2 + 0 + 0.25) / 3), ("mae", (4 + 0 + 2) / 3), ("mse", (16 + 0 + 4) / 3)]
)
def test_the_mlps_losses_forgive_passing_a_lower_bound(loss, expected):
    model = CountMlp(loss=loss).eval()
    nn.init.zeros_(model.last[-1].weight)
    nn.init.constant_(model.last[-1].bias, 5)
    batch = {"photo": torch.zeros(3, 512), "text": torch.zeros(3, 512), "count": torch.tensor([1.0, 2, 7])}
    batch["lower_bound"] = torch.tensor([False, True, True])
    assert model.loss(batch).item() == pytest.approx(expected)


def test_padding_and_batch_mates_change_nothing(head):
    alone, together = outputs(head, batched([example(10)])), outputs(head, batched([example(10), example(40, 1)]))
    assert alone[0][0] == pytest.approx(together[0][0], abs=1e-4)
    assert np.allclose(alone[1][0], together[1][0, :10], atol=1e-4)
    assert np.exp(together[1][0, :10]).sum() == pytest.approx(1, abs=1e-5)


def test_a_new_name_starts_as_any_other_name(head):
    nn.init.normal_(head.own_rows.weight[1:])
    grown = head.extended(["dog", "cat"], head.probes.with_names(["dog"])).eval()
    assert grown.config["names"] == ["cat", "dog"]
    for before, after in ((0, 2), (1, 1)):
        expected = outputs(head, batched([example(12, name=before)]))[0]
        assert np.allclose(outputs(grown, batched([example(12, name=after)]))[0], expected)


def test_a_frozen_direction_learns_nothing_while_the_rest_of_its_row_does():
    head = InstanceHead(["cat", "dog"], [], CUES, rivals=3)
    head.freeze_directions(["cat"])
    arrays = batched([labelled(example(12, name=row), 3, False, np.zeros((0, 4))) for row in (1, 2)])
    head.loss(as_batch(arrays, head)).backward()
    _, cat, dog = head.own_rows.weight.grad
    assert [bool(part.any()) for part in (cat[:512], cat[512:], dog[:512])] == [False, True, True]


def test_boxes_teach_only_when_every_instance_has_one():
    candidates = example(12)
    boxed = labelled(candidates, 2, False, candidates["boxes"][[3, 5]])
    assert boxed["taught"].all()
    assert boxed["fit"][[3, 5]] == pytest.approx(1)
    assert boxed["group"][3] != boxed["group"][5]
    assert not labelled(candidates, 2, False, np.zeros((0, 4)))["taught"].any()
    beside_a_crowd = labelled(candidates, 2, True, candidates["boxes"][[3, 5]])
    assert (beside_a_crowd["taught"] == (beside_a_crowd["fit"] > 0)).all()


def test_a_bare_count_alone_can_teach_the_head(head):
    arrays = batched([labelled(example(30), 7, False, np.zeros((0, 4)))])
    optimizer = torch.optim.Adam(head.parameters(), 1e-3)
    chance_of_seven = []
    for _ in range(80):
        optimizer.zero_grad()
        head.loss(as_batch(arrays, head)).backward()
        optimizer.step()
        chance_of_seven.append(np.exp(outputs(head, arrays)[1][0, 6]))
    assert chance_of_seven[0] < 0.5 < max(chance_of_seven)

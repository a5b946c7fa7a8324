import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from blackrange_attacker.attacks.goal import Goal
from blackrange_attacker.surrogates.layers import PackedConvolution
from blackrange_attacker.surrogates.requests import Introduction
from blackrange_attacker.surrogates.tuning import tuned
from blackrange_shared.errors import UsageError
from blackrange_shared.models.classifier import Classifier
from tests.support import models
from tests.transfer.bench import (
    IMAGES,
    NETWORKS,
    as_batch,
    classifier,
    ensemble,
    ensemble_of,
    gradient_of,
    submitted,
)

BATCH = as_batch(IMAGES)
NAMES = [f"class {index}" for index in range(10)]


@pytest.mark.parametrize("name", NETWORKS)
def test_tuning_keeps_logits_and_gradients(name):
    plain, (member,) = classifier(name), ensemble(name).members
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in member.classifier.modules())
    assert_close(member.logits(BATCH), plain(BATCH), atol=1e-4, rtol=1e-4)
    expected = gradient_of(plain, BATCH)
    assert (gradient_of(member.logits, BATCH) - expected).norm() < 1e-3 * expected.norm()


def test_bfloat16_gradients_point_the_same_way():
    (member,) = ensemble_of(classifier("small"), precision="bfloat16").members
    found, exact = gradient_of(member.logits, BATCH), gradient_of(classifier("small"), BATCH)
    assert member.description["precision"] == "bfloat16"
    assert 0.95 < torch.cosine_similarity(found.flatten(), exact.flatten(), 0) < 1


def test_a_batch_norm_is_not_folded_into_a_convolution_that_a_skip_also_reads():
    class Shared(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.norm = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4)
            self.norm.running_mean += 1

        def forward(self, pixels):
            features = self.conv(pixels)
            return (features + self.norm(features)).mean((2, 3))

    network = Shared().eval().requires_grad_(False)
    assert_close(tuned(network, BATCH, torch.float32)(BATCH), network(BATCH))


@given(st.data())
def test_a_packed_convolution_has_the_gradient_of_a_plain_one(data):
    pair = st.tuples(st.integers(1, 7), st.integers(1, 7))
    kernel, spare, stride = data.draw(pair), data.draw(pair), data.draw(st.integers(1, 4))
    padding = [data.draw(st.integers(0, side - 1)) for side in kernel]
    torch.manual_seed(0)
    layer = nn.Conv2d(3, 5, kernel, stride, padding).requires_grad_(False)
    batch = torch.rand(2, 3, kernel[0] + spare[0], kernel[1] + spare[1], requires_grad=True)
    plain, packed = layer(batch), PackedConvolution(layer)(batch)
    weights = torch.rand_like(plain)
    assert_close(packed, plain)
    assert_close(*(torch.autograd.grad(output, batch, weights) for output in (packed, plain)))


def test_each_surrogate_gets_its_own_input_size():
    large = classifier("small", size=(128, 96))
    cnn, vit = ensemble_of(large, classifier("vit"), input_size=(32, 32)).members
    assert (cnn.input_size((32, 32)), vit.input_size((32, 32))) == ((128, 96), (16, 16))
    assert cnn.input_size((24, 24)) == (96, 72)
    assert gradient_of(vit.logits, torch.rand(1, 3, 32, 32)).abs().min() > 0


def test_a_network_of_fixed_size_gets_small_views_at_that_size():
    network = nn.Sequential(nn.Flatten(), nn.Linear(3 * 100 * 100, 10))
    fixed = Classifier(network, input_size=(100, 100))
    (member,) = ensemble_of(fixed, input_size=(100, 100)).members
    assert member.logits(torch.rand(1, 3, 70, 70)).shape == (1, 10)


@pytest.mark.parametrize("by", ["class_names", "wordnet_ids"])
def test_classes_are_matched_to_the_victims(by):
    victim = {"classes": 3, by: [NAMES[7], NAMES[0], NAMES[2]]}
    (member,) = ensemble_of(classifier("small", **{by: NAMES}), **victim).members
    assert_close(member.logits(BATCH), classifier("small")(BATCH)[:, [7, 0, 2]])


def test_a_surrogate_with_other_classes_serves_untargeted_attacks_only():
    stranger = ensemble_of(models.linear(), classes=2, class_names=["hot dog", "other"])
    own = int(models.linear()(BATCH[:1]).argmax())
    assert stranger.serve([Introduction(IMAGES[0], Goal(1))])[0].goals == [Goal(own)]
    moved = submitted("mi-fgsm", stranger, 10, goal=Goal(1))
    assert models.linear()(as_batch([moved])).argmax() != own
    with pytest.raises(UsageError, match="surrogate-0 lacks some of the victim's classes"):
        submitted("mi-fgsm", stranger, 1, goal=Goal(1, 0))


def test_measures_are_the_cross_entropy_and_the_share_fooled():
    scores = [model()(BATCH[:1])[0].log_softmax(0) for model in (models.linear, models.cousin)]
    both, top = ensemble_of(models.linear(), models.cousin()), int(scores[0].argmax())
    agreeing = np.mean([int(each.argmax()) == top for each in scores])
    assert both.measure(IMAGES[0], Goal(top))["surrogate_success"] == 1 - agreeing
    assert both.measure(IMAGES[0], Goal(top - 1, top)) == pytest.approx(
        {
            "surrogate_loss": -float(scores[0][top] + scores[1][top]) / 2,
            "surrogate_success": agreeing,
        },
        abs=1e-4,
    )


def test_feature_losses_read_only_layers_that_nothing_bypasses():
    (member,) = ensemble("small").members
    kinds = [type(layer).__name__ for layer in member.anatomy.trunk]
    assert kinds[2:4] == ["BasicBlock", "BasicBlock"]
    assert len(kinds) == 5

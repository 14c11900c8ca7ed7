"""Ladder networks."""

from typing import Any, ClassVar

import keras
from keras import ops

from kerasssl.core import backend, schedules
from kerasssl.core.chain import Chain
from kerasssl.core.copies import unchanged
from kerasssl.core.method import Method
from kerasssl.core.types import Batch, Logs, Tensor
from kerasssl.methods.consistency.ladder_levels import Denoiser, Normalised, levels_of


class Ladder(Method):
    """Rasmus et al. 2015, "Semi-Supervised Learning with Ladder Networks" (algorithm 1).

    The network runs clean, giving z at each level, and with noise on the input and after each normalisation,
    giving z̃. From the noisy prediction down, a decoder joins each z̃ with the level above to estimate z:

        ẑ = (z̃ − m(u)) · v(u) + m(u),   u = N(V ẑ_above),   m and v each a₁ sigmoid(a₂ u + a₃) + a₄ u + a₅
        loss = H(y, p̃(x)) + Σ_l λ_l · mean((ẑ_l − μ_l) / σ_l − z_l)²

    μ and σ are the clean pass's batch statistics, and the gradient flows through both passes. Labeled and
    unlabeled examples are normalised apart. The Γ model keeps only the top level's term.

    A level is a Dense layer or a convolution, with the BatchNorm that follows it. The full ladder needs a network
    that is one chain of layers. The Γ model takes any, but adds no noise before the last merge of branches, or
    inside a subclassed model, other than on the input.

    The full ladder's λ, the hidden noise, Adam and its decay are the paper's for MNIST with 100 labels. The default
    is the Γ model, as for the paper's convnets, with less input noise and twice the λ for a short run. The paper's
    MLP is Dense layers of 1000, 500, 250, 250, 250 and 10 units without biases, each followed by BatchNorm, which
    has a scale only at the top, and all but the top by ReLU. It trains for 150 epochs in batches of 100, with
    `full=True, unlabeled_weight=1, input_noise=0.3, views="none", unlabeled_ratio=1`.

    Departures: the input counts as scaled to 0..1. A level without BatchNorm is normalised only for its noise and
    its cost. Pooling is no level of its own. BatchNorm computes γ z + β rather than γ (z + β), and its running
    statistics are the clean pool's rather than the labeled examples'. The predictor is the average.

    Settings:
        full: The full ladder, or else the Γ model.
        unlabeled_weight: A factor on every λ. In the Γ model it is the one λ.
        input_weight, first_weight, upper_weight: The full ladder's λ for the input, for level 1 and for the others.
        input_noise: The standard deviation of the noise on the input, as a fraction of its range. Data with few
            features needs far less than images do.
        hidden_noise: The same after each normalisation.
    """

    full: bool = False
    unlabeled_weight: float = 2.0
    input_weight: float = 1000.0
    first_weight: float = 10.0
    upper_weight: float = 0.1
    input_noise: float = 0.1
    hidden_noise: float = 0.3
    weight_decay: float = 0.0

    kinds: ClassVar = ("images", "vectors")
    players: ClassVar = {"network": ("network", "decoder")}

    def create_state(self) -> None:
        self.levels = levels_of(Chain(self.network, self.spec))
        below = [Denoiser(level.shapes[0], level) for level in self.levels] if self.full else []
        self.decoder = [*below, Denoiser((self.width,))]

    def objective(self, batch: Batch) -> Logs:
        unlabeled = self.weak(batch["unlabeled"])
        with unchanged(self.network.non_trainable_weights):
            labeled, _ = self.encode(self.weak(batch["labeled"]), clean=False)
            logits, noisy = self.encode(unlabeled, clean=False)
        _, clean = self.encode(unlabeled, clean=True)

        weights = [self.input_weight, self.first_weight, *[self.upper_weight] * (len(self.levels) - 1)]
        estimate, cost = ops.softmax(logits), 0.0
        for n in range(-1, -len(self.decoder) - 1, -1):
            estimate = self.decoder[n](noisy[n].z, estimate)
            z, mean, deviation = clean[n]
            cost += (weights[n] if self.full else 1.0) * ops.mean(ops.square((estimate - mean) / deviation - z))
        return self.supervised(batch, labeled) | {"unlabeled_loss": self.unlabeled_weight * cost}

    def encode(self, x: Tensor, clean: bool) -> tuple[Tensor, list[Normalised]]:
        """The logits, and z at each level from the input up."""

        def corrupted(z: Tensor, noise: float) -> Tensor:
            return z if clean else z + noise * backend.normal_like(z, self.noise)

        low, high = self.spec.value_range
        found = [Normalised(corrupted((x - low) / (high - low), self.input_noise))]
        h = found[0].z * (high - low) + low
        for level in self.levels:
            z, mean, deviation = level.project(h, clean)
            found.append(Normalised(corrupted(z, self.hidden_noise), mean, deviation))
            h = level.activate(found[-1])
        return h, found

    def default_optimizer(self) -> Any:
        return keras.optimizers.Adam(0.002)

    def learning_rate_decay(self, progress: Tensor) -> Tensor:
        return schedules.linear_ramp(1 - progress, 1 / 3)

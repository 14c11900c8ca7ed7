"""Virtual adversarial training."""

from typing import Any, ClassVar

import keras

from kerasssl.core import backend, losses, schedules
from kerasssl.core.copies import is_mixed
from kerasssl.core.method import Method
from kerasssl.core.settings import Positive
from kerasssl.core.state import Average
from kerasssl.core.types import Batch, Logs, Tensor


class VAT(Method):
    """Miyato et al. 2018, "Virtual Adversarial Training: A Regularization Method for Supervised and
    Semi-Supervised Learning".

    The prediction must not change when the input moves by ε in the direction where it changes most. Power
    iteration finds that direction from a random one (equations 12 to 14):

        d ← unit(∇_r KL(p(u) ‖ p(u + r)) at r = ξ d),   loss = H(y, p(x)) + α · KL(p(u) ‖ p(u + ε d))

    Departures: ε and ξ are fractions of the data's radius, so they suit any scale. ξ is far above the paper's
    10⁻⁶, which float32 rounds away; the default also survives the 10-bit products of a GPU. The clean pass and the
    probes share their dropout noise, which would otherwise drown the step ξ. A 16-bit network is probed through a
    float32 copy. The predictor is the average.

    Settings:
        unlabeled_weight: α.
        epsilon: ε. The default suits hundreds of features; with a few, keep it below half the gap between classes.
        xi: ξ.
        iterations: Rounds of power iteration.
        entropy_weight: The weight of the entropy of p(u); 1 gives the paper's VAT+EntMin.
    """

    unlabeled_weight: float = 1.0
    epsilon: float = 0.5
    xi: Positive = 0.03
    iterations: int = 1
    entropy_weight: float = 0.0
    weight_decay: float = 0.0

    kinds: ClassVar = ("images", "vectors")

    def create_state(self) -> None:
        self.exact = Average(self.network, decay=0, dtype="float32") if is_mixed(self.network) else None

    def objective(self, batch: Batch) -> Logs:
        unlabeled = self.weak(batch["unlabeled"])
        clean, direction = self.most_sensitive(unlabeled)
        (labeled,) = self.forward(self.weak(batch["labeled"]))  # and so the next pass draws new noise
        moved = self.probe(unlabeled + self.epsilon * self.spec.radius * direction)
        logs = self.supervised(batch, labeled)
        logs["unlabeled_loss"] = self.unlabeled_weight * losses.kl_divergence(clean, moved)
        if self.entropy_weight:
            logs["entropy_loss"] = self.entropy_weight * losses.entropy(self.probe(unlabeled))
        return logs

    @backend.in_float32()
    def most_sensitive(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The prediction for `x`, and the unit direction in which it changes most."""
        if self.exact:
            self.exact.update(self.network)
        network = self.exact.network if self.exact else self.network
        clean = self.guess(x, network, repeatable=True)

        def divergence(step: Tensor) -> Tensor:
            return losses.kl_divergence(clean, self.probe(x + step, network, repeatable=True))

        direction = losses.unit_length(backend.normal_like(x, self.noise))
        for _ in range(self.iterations):
            direction = losses.unit_length(backend.input_gradient(divergence, self.xi * self.spec.radius * direction))
        return clean, direction

    def default_optimizer(self) -> Any:
        return keras.optimizers.Adam(0.002)

    def learning_rate_decay(self, progress: Tensor) -> Tensor:
        return schedules.linear_ramp(1 - progress, 0.5)

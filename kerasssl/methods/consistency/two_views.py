"""The parent of the Π-model's line."""

import math
from typing import Literal

from kerasssl.core import backend, schedules
from kerasssl.core.method import Method
from kerasssl.core.settings import Fraction
from kerasssl.core.types import Batch, Tensor


class TwoViews(Method):
    """Two noisy predictions of one example must agree, with a weight w(t) that rises as exp(−5 (1 − t)²).

    In the papers both predictions see the weak view with Gaussian noise, and most of their difference comes from
    dropout. Departures: so that a network without dropout has something to learn, the prediction that is trained
    sees the strong view. The optimizer and the weight decay are the FixMatch line's, and so is the batch.

    Settings:
        unlabeled_weight: The highest w(t).
        ramp: The fraction of the run over which w(t) rises; 80 of 300 epochs for Laine and Aila.
        student_view: The view of the unlabeled examples for the prediction that is trained; `weak` is the papers'.
        input_noise: The standard deviation of the noise on each view, as a fraction of the data's. Tokens get none.
    """

    unlabeled_weight: float = 30.0
    ramp: Fraction = 0.27
    student_view: Literal["weak", "strong"] = "strong"
    input_noise: float = 0.15

    @property
    def consistency_weight(self) -> Tensor:
        """w(t)."""
        return self.unlabeled_weight * schedules.gaussian_ramp(self.progress, self.ramp)

    def student_inputs(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The labeled and the unlabeled examples, as the network that is trained sees them."""
        strong = self.student_view == "strong"
        unlabeled = self.strong_unlabeled(batch) if strong else self.weak(batch["unlabeled"])
        return self._noisy(self.weak(batch["labeled"])), self._noisy(unlabeled)

    def second_view(self, batch: Batch) -> Tensor:
        """An independent draw of the unlabeled examples."""
        return self._noisy(self.weak(batch["unlabeled"]))

    def _noisy(self, x: Tensor) -> Tensor:
        if self.spec.kind == "tokens" or not self.input_noise:
            return x
        deviation = self.input_noise * self.spec.radius / math.sqrt(math.prod(self.spec.shape))
        return x + deviation * backend.normal_like(x, self.noise)

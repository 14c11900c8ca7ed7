"""The parent of the semi-supervised VAEs and GANs."""

import math
from functools import partial
from typing import Any, ClassVar, Literal

import keras
import numpy as np
from keras import ops

from kerasssl.core import losses, schedules
from kerasssl.core.copies import unchanged
from kerasssl.core.embedding import logits_and_embedding
from kerasssl.core.method import Method
from kerasssl.core.settings import Count, Fraction, checked
from kerasssl.core.types import Batch, Logs, Tensor
from kerasssl.data.pool import Pool
from kerasssl.errors import InputError
from kerasssl.methods.generative import own_networks
from kerasssl.methods.generative.scale import Scale
from kerasssl.networks import generative as defaults

MOST_DENSE_VALUES = 1024  # of an image whose default encoder, decoder and discriminator are Dense
SAMPLED_VALUES = 2**21  # how many values `sample` makes in one pass
VAE_ADAM = {"learning_rate": 3e-3}


class Generative(Method):
    """A classifier that is trained beside a model of the data, which `sample` draws from.

    Generators, decoders, encoders and discriminators work on the standard scale of `Scale`. A generator or decoder
    returns one unbounded number for each value of an example. An encoder or discriminator returns a vector of features.

    Settings:
        unlabeled_weight: The weight of all that the classifier learns from the pool, reached after `ramp` of the run.
        latent_size: The length of z.
        hidden_size: The width of the default networks.
        input_noise: The deviation of the noise on what a classifier or discriminator sees, on the standard scale.
            It is multiplied by the data's `Scale.contrast`: 1 for handwriting, and far less for photos.
        likelihood: `bernoulli` takes values as bounded by `value_range`, `gaussian` as unbounded. `auto` is the
            first for images, bytes and data from 0 to 1.

    Attributes:
        conditional: Whether `sample` takes classes.
    """

    unlabeled_weight: float = 1.0
    ramp: Fraction = 0.0
    latent_size: Count = 32
    hidden_size: Count = 256
    input_noise: float = 0.3
    likelihood: Literal["auto", "bernoulli", "gaussian"] = "auto"
    unlabeled_ratio: Count = 2
    weight_decay: float = 0.0

    kinds: ClassVar = ("images", "vectors")
    conditional: ClassVar[bool] = False
    adam: ClassVar[dict[str, float]] = {"learning_rate": 1e-3, "beta_1": 0.5}

    def sample(self, count: int, classes: Any = None, seed: int | None = None) -> np.ndarray:
        """New examples, with the shape, scale and dtype of the training data. A VAE gives the means of p(x | z).

        Args:
            classes: For a conditional model, one class index or one for each sample. By default they are drawn.
            seed: With the same seed, the same codes z are drawn whatever the classes.
        """
        if not self.spec:
            raise InputError(f"{type(self).__name__} can only sample after fit.")
        count, shape = checked("count", count, int), self.spec.shape
        of_codes, of_classes, of_the_rest = np.random.default_rng(seed).spawn(3)
        y = np.eye(self.width, dtype="float32")[self._classes(classes, count, of_classes)]
        z = of_codes.standard_normal((count, self.latent_size), "float32")
        samples, rows = np.empty((count, *shape), self.spec.dtype), max(1, SAMPLED_VALUES // math.prod(shape))
        for part in (slice(start, start + rows) for start in range(0, count, rows)):
            outputs = ops.reshape(self.decode(z[part], y[part], of_the_rest), (-1, *shape))
            values = np.clip(ops.convert_to_numpy(self.scale.examples(outputs)), *self.spec.value_range)
            samples[part] = values if samples.dtype.kind == "f" else values.round()
        return samples

    # What a subclass overrides.

    def whole(self) -> keras.Model:
        """`with_head`, where a method's classifier is more than `network`."""
        return getattr(self, "with_head", self.network)

    def decode(self, z: np.ndarray, y: np.ndarray, random: np.random.Generator) -> Tensor:
        """The last network's outputs for codes z and one-hot classes y."""
        last = getattr(self, "generator", None) or self.decoder
        return last(np.concatenate([z, y], axis=1) if self.conditional else z, training=False)

    def create_state(self) -> None:
        spec = self.spec
        bounded = spec.kind == "images" or spec.dtype in ("uint8", "bool") or spec.value_range == (0, 1)
        self.scale = Scale(spec, bounded if self.likelihood == "auto" else self.likelihood == "bernoulli")
        self.tapped = logits_and_embedding(self.network, spec)

    def step(self, batch: Batch) -> Logs:
        """The classifier's step on `objective`, then each other player's on `<player>_objective`."""
        logs = self.minimize(self.objective, batch)
        with unchanged(self.network.non_trainable_weights):
            for player in list(self.players)[1:]:
                logs |= self.minimize(getattr(self, f"{player}_objective"), batch, player)
        return logs

    def default_optimizer(self) -> Any:
        return keras.optimizers.Adam(**self.adam)

    def learning_rate_decay(self, progress: Tensor) -> Tensor:
        return schedules.linear_ramp(1 - progress, 0.5)

    def own_callbacks(self, pool: Pool) -> list[keras.callbacks.Callback]:
        if not self.clock.step.numpy():
            self.scale.adapt(pool)
        self.contrast = self.scale.contrast(pool)
        return []

    # What `create_state` calls.

    @property
    def embedding_size(self) -> int:
        return self.tapped.output_shape[-1] - self.width

    @property
    def large_images(self) -> bool:
        return self.spec.kind == "images" and math.prod(self.spec.shape) > MOST_DENSE_VALUES

    def fit_generator(self, name: str, classes: int = 0) -> None:
        """Check the setting `name`, a network from z and that many classes to examples, or fill in its default.

        A GAN's is convolutional even for small images: a Dense one saturates and collapses there.
        """
        if getattr(self, name) is None:
            plays = name == "generator" and self.spec.kind == "images"
            sizes = self.latent_size, classes, self.spec.shape, self.hidden_size
            setattr(self, name, defaults.generator(*sizes, convolutional=plays or self.large_images, batch_norm=plays))
        else:
            own_networks.check_maps(name, getattr(self, name), self.latent_size + classes, self.spec.shape)

    def fit_reader(self, name: str) -> int:
        """Likewise for a network from examples to features. Returns their number."""
        if getattr(self, name) is None:
            setattr(self, name, defaults.reader(self.spec.shape, self.hidden_size, self.large_images))
        return own_networks.features_of(name, getattr(self, name), self.spec.shape)

    # What an objective calls.

    @property
    def ramped(self) -> Tensor:
        return schedules.gaussian_ramp(self.progress, self.ramp)

    @property
    def pool_weight(self) -> Tensor:
        return self.unlabeled_weight * self.ramped

    def normal(self, *shape: int) -> Tensor:
        return keras.random.normal(shape, dtype="float32", seed=self.noise)

    def noisy(self, x: Tensor) -> Tensor:
        """Plus uniform noise, which a CPU draws three times as fast as normal noise."""
        if not self.input_noise:
            return x
        most = math.sqrt(3) * self.input_noise * self.contrast * self.scale.unit.value
        return x + most * keras.random.uniform(x.shape, -1.0, 1.0, dtype="float32", seed=self.noise)

    def seen(self, x: Tensor) -> Tensor:
        """The weak view, with noise."""
        return self.noisy(self.weak(x))

    def look(self, *inputs: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """One training pass of `network` over all inputs: the logits of each, and the embeddings of each."""
        outputs = self.forward(*inputs, network=self.tapped)
        return [x[:, : self.width] for x in outputs], [x[:, self.width :] for x in outputs]

    def glance(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The logits and the embedding of `network` as in inference, for a generator to learn from.

        BatchNorm on the batch's own statistics would undo each move of the fakes towards the real examples.
        """
        outputs = self.tapped(x, training=False)
        return outputs[:, : self.width], outputs[:, self.width :]

    def read(self, reader: keras.Model, *inputs: Tensor) -> list[Tensor]:
        """One training pass of an encoder or a discriminator over examples on the user's scale."""
        return self.forward(*map(self.scale.standard, inputs), network=reader)

    def generate(self, *codes: Tensor) -> list[Tensor]:
        """One training pass of `generator`: examples on the user's scale for each batch of codes."""
        shaped = partial(ops.reshape, newshape=(-1, *self.spec.shape))
        return [self.scale.examples(shaped(x)) for x in self.forward(*codes, network=self.generator)]

    def codes(self, batch: Batch) -> Tensor:
        """A draw of z for each unlabeled example."""
        return self.normal(batch["unlabeled"].shape[0], self.latent_size)

    def fakes(self, batch: Batch) -> Tensor:
        """As many generated examples as there are unlabeled ones, with noise."""
        return self.noisy(self.generate(self.codes(batch))[0])

    def draw_classes(self, logits: Tensor) -> Tensor:
        """A one-hot draw from each row's softmax."""
        drawn = keras.random.categorical(ops.stop_gradient(logits), 1, seed=self.noise)[:, 0]
        return losses.one_hot(drawn, logits.shape[1])

    @property
    def log_prior(self) -> Tensor:
        """log p(y), from the labels' shares."""
        return ops.log(ops.maximum(self.label_shares, 1e-8))

    def _classes(self, classes: Any, count: int, random: np.random.Generator) -> np.ndarray:
        if classes is None:
            counts = np.array(self.spec.label_counts)
            return random.choice(len(counts), count, p=counts / counts.sum())
        if not self.conditional:
            raise InputError(f"{type(self).__name__} is not conditional on the class; leave `classes` out.")
        given = np.asarray(classes)
        if given.shape not in ((), (count,)):
            raise InputError(f"classes must be one index, or one for each of the {count} samples, not {given.size}.")
        if given.size and (given.dtype.kind not in "iu" or given.min() < 0 or given.max() >= self.width):
            raise InputError(f"classes must be whole numbers from 0 to {self.width - 1}, not {classes!r}.")
        return np.broadcast_to(given.astype(int), count)

"""Train generative methods on 100 labels with no augmentation, and print their accuracy and time.

python tools/generative.py mnist.npz M2 TripleGAN:alpha=0.3 --steps 5000 --out samples/

With --out, each method and a grid of its samples are saved, and a convnet that is trained on all labels judges
whether a conditional model draws the class asked for.
"""

import argparse
import math
import time
from functools import cache
from pathlib import Path

import keras
import numpy as np
from keras import layers, ops
from PIL import Image

import kerasssl
from kerasssl.core.types import Tensor
from kerasssl.workflow.compare.variants import read_methods

EPOCHS, STRIDE, WATCHED, JUDGED = 10, 10, 2000, 1000
LATENT = 16  # of the dense generator


class NormedDense(keras.Layer):
    """Weight normalisation (Salimans and Kingma 2016): each unit's weights act at a `length`, which may be `learnt`."""

    def __init__(self, inputs: int, units: int, length: float = 1.0, learnt: bool = False) -> None:
        super().__init__()
        self.kernel = self.add_weight((inputs, units), keras.initializers.RandomNormal(stddev=0.1))
        self.length = self.add_weight((units,), keras.initializers.Constant(length), trainable=learnt)
        self.bias = self.add_weight((units,), "zeros")

    def call(self, x: Tensor) -> Tensor:
        return ops.matmul(x, self.kernel) * (self.length * ops.rsqrt(ops.sum(ops.square(self.kernel), 0))) + self.bias


def normed_mlp(shape: tuple[int, ...], classes: int) -> keras.Model:
    """The discriminator of Salimans et al., at a sixth of its size. Each layer starts with a deviation near 1."""
    steps = [keras.Input(shape), layers.Rescaling(1 / 255), layers.Flatten()]
    for sizes in ((math.prod(shape), 256, 2.0), (256, 128, 1.3), (128, 128, 1.3)):
        steps += [NormedDense(*sizes), layers.ReLU(), layers.GaussianNoise(0.5)]
    return keras.Sequential([*steps, NormedDense(128, classes, 1.3, learnt=True)])


def dense_generator(latent: int, shape: tuple[int, ...]) -> keras.Model:
    """Their generator, at a third of its size."""
    steps = [keras.Input((latent,))]
    for width in (128, 256):
        steps += [layers.Dense(width, use_bias=False), layers.BatchNormalization(momentum=0.9, scale=False)]
        steps += [layers.Activation("softplus")]
    return keras.Sequential([*steps, NormedDense(256, math.prod(shape), learnt=True), layers.Reshape(shape)])


NETWORKS = kerasssl.networks.NETWORKS | {"normed-mlp": normed_mlp}


@cache
def judge(path: Path) -> keras.Model:
    data = np.load(path)
    x, y = data["x_train"], data["y_train"]
    keras.utils.set_random_seed(0)
    model = kerasssl.networks.convnet(x.shape[1:], int(y.max()) + 1, width=8, centred=True)
    schedule = keras.optimizers.schedules.CosineDecay(0.005, len(x) // 100)
    model.compile(keras.optimizers.Adam(schedule), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(x, y, 100, verbose=0)
    print(f"The judge has {agreement(model, data['x_test'], data['y_test']):.2f}% on the test set")
    return model


def agreement(model: keras.Model, x: np.ndarray, y: np.ndarray) -> float:
    return 100 * float(np.mean(model.predict(x, 500, verbose=0).argmax(axis=1) == y))


def save(model: keras.Model, title: str, args: argparse.Namespace) -> None:
    stem = args.out / title
    args.out.mkdir(parents=True, exist_ok=True)
    model.save(f"{stem}.keras")
    classes = np.arange(JUDGED) % model.width if model.conditional else None
    samples = model.sample(JUDGED, classes, seed=0)
    rows = [np.concatenate(row, axis=1) for row in np.split(samples[: 6 * model.width], 6)]
    Image.fromarray(np.concatenate(rows)).save(f"{stem}.png")
    if classes is not None:
        print(f"  {agreement(judge(args.data), samples, classes):.1f}% of its samples are of the class asked for")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="an .npz file with uint8 x_train and x_test, y_train and y_test")
    parser.add_argument("methods", nargs="+", metavar="METHOD[:KEY=VALUE...]")
    parser.add_argument("--network", default="mlp", choices=NETWORKS)
    parser.add_argument("--dense-generator", action="store_true", help="for a GAN that is not conditional")
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--batch-size", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path)
    args = parser.parse_args()
    x, labels, x_test, y_test = map(np.load(args.data).get, ("x_train", "y_train", "x_test", "y_test"))
    y = kerasssl.data.keep_labels(labels, 10, args.seed)
    for variant in read_methods(",".join(args.methods)):
        keras.utils.set_random_seed(args.seed)
        network = NETWORKS[args.network](x.shape[1:], int(labels.max()) + 1)
        own = {"generator": dense_generator(LATENT, x.shape[1:]), "latent_size": LATENT} if args.dense_generator else {}
        model = variant.entry.load()(network, **{"views": "none"} | own | variant.overrides)
        model.compile(steps_per_execution=STRIDE)
        show = keras.callbacks.LambdaCallback(
            on_epoch_end=lambda _, logs: print(f"{logs['val_accuracy']:.1%}", end=" ")
        )
        watched, start = (x[-WATCHED:], labels[-WATCHED:]), time.process_time()  # the pool's hidden labels
        model.fit(
            x, y, args.batch_size, EPOCHS, 0, [show], validation_data=watched, steps_per_epoch=args.steps // EPOCHS
        )
        seconds = time.process_time() - start
        print(f"\n{variant.title}: {agreement(model, x_test, y_test):.2f}% after {seconds:.0f} CPU-seconds", flush=True)
        if args.out:
            save(model, variant.title, args)


if __name__ == "__main__":
    main()

"""Train one method from scratch through plain `model.fit`, and print its test accuracy and time.

python tools/from_scratch.py mnist.npz FixMatch --labels-per-class 10 --steps 8000 --seeds 0 1 2
"""

import argparse
import ast
import time
from functools import partial
from pathlib import Path

import keras
import numpy as np
from keras import layers

import kerasssl

EPOCHS = 10


def vat_mlp(shape: tuple[int, ...], classes: int, noise: float = 0.1) -> keras.Model:
    """An MLP like those of Miyato et al. for MNIST, with less noise in its hidden layers than their 0.5."""
    steps = [keras.Input(shape), layers.Rescaling(1 / 255), layers.Flatten()]
    for width in (1200, 600, 300, 150):
        steps += [layers.Dense(width, use_bias=False), layers.BatchNormalization()]
        steps += [layers.ReLU(), layers.GaussianNoise(noise)]
    return keras.Sequential([*steps, layers.Dense(classes, use_bias=False), layers.BatchNormalization()])


def ladder_mlp(shape: tuple[int, ...], classes: int) -> keras.Model:
    """Rasmus et al.'s network for MNIST."""
    steps = [keras.Input(shape), layers.Rescaling(1 / 255), layers.Flatten()]
    for width in (1000, 500, 250, 250, 250):
        steps += [layers.Dense(width, use_bias=False), layers.BatchNormalization(scale=False), layers.ReLU()]
    return keras.Sequential([*steps, layers.Dense(classes, use_bias=False), layers.BatchNormalization()])


NETWORKS = kerasssl.networks.NETWORKS | {
    "centred-convnet": partial(kerasssl.networks.convnet, centred=True),
    "vat-mlp": vat_mlp,
    "ladder-mlp": ladder_mlp,
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="an .npz file with x_train, y_train, x_test and y_test")
    parser.add_argument("method")
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE", help="the method's settings, as Python literals")
    parser.add_argument("--network", default="convnet", choices=NETWORKS)
    parser.add_argument("--labels-per-class", type=int, default=10)
    parser.add_argument("--steps", type=int, default=8000)
    parser.add_argument("--batch-size", type=int)
    parser.add_argument("--policy", default="float32", help="a Keras dtype policy")
    parser.add_argument("--auto-bfloat16", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    return parser.parse_args()


def main() -> None:
    args = parse()
    settings = {key: ast.literal_eval(value) for key, value in (pair.split("=", 1) for pair in args.settings)}
    data = np.load(args.data)
    x, labels, x_test, y_test = (data[key] for key in ("x_train", "y_train", "x_test", "y_test"))
    shape, classes = x.shape[1:], int(labels.max()) + 1
    keras.config.set_dtype_policy(args.policy)
    accuracies = []
    for seed in args.seeds:
        keras.utils.set_random_seed(seed)
        model = getattr(kerasssl, args.method)(NETWORKS[args.network](shape, classes), **settings)
        model.compile(auto_bfloat16=args.auto_bfloat16)
        y, start = kerasssl.data.keep_labels(labels, args.labels_per_class, seed), time.perf_counter()
        model.fit(x, y, args.batch_size, EPOCHS, verbose=0, steps_per_epoch=args.steps // EPOCHS)
        seconds = time.perf_counter() - start
        accuracies.append(100 * model.evaluate(x_test, y_test, verbose=0, return_dict=True)["accuracy"])
        print(f"seed {seed}: {accuracies[-1]:.2f}% after {seconds:.0f} s", flush=True)
    print(f"{args.method} on {args.data.stem}: {np.mean(accuracies):.2f} ± {np.std(accuracies):.2f}%")


if __name__ == "__main__":
    main()

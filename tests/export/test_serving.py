import keras
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from keras import layers, ops
from PIL import Image
from scipy.special import softmax

from kerasssl.errors import InputError
from kerasssl.export import chain, image_classifier, pixels

SIDES = st.integers(1, 60)


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, "uint8")


@given(SIDES, SIDES, SIDES, SIDES)
@example(750, 1000, 56, 56)
@example(32, 32, 224, 224)
def test_resizing_is_pillows_width_then_height(height, width, new_height, new_width):
    image = noise(height, width, 3)
    across = Image.fromarray(image).resize((new_width, height), Image.Resampling.BICUBIC)
    expected = np.asarray(across.resize((new_width, new_height), Image.Resampling.BICUBIC))
    resized = ops.convert_to_numpy(pixels.resize(image[None].astype("float32"), (new_height, new_width)))[0]
    error = np.abs(resized - expected)
    assert error.max() <= 2 and np.count_nonzero(error) <= 3 + 0.03 * error.size  # ties round either way, twice


def test_grey_is_pillows():
    image = noise(50, 50, 3)
    grey = ops.convert_to_numpy(pixels.to_grey(image.astype("float32")))
    np.testing.assert_array_equal(grey, Image.fromarray(image).convert("L"))


class Subclassed(keras.Model):
    def __init__(self, body, last):
        super().__init__()
        self.last, self.body = last, body  # not in the order of use

    def call(self, x):
        return self.last(self.body(x))


def functional(*steps):
    inputs = x = keras.Input((4, 5, 3))
    for step in steps:
        x = step(x)
    return keras.Model(inputs, x)


ARRANGEMENTS = {
    "functional": functional,
    "sequential": lambda body, last: keras.Sequential([body, last]),
    "subclassed": Subclassed,
    "chained": lambda body, last: chain(functional(body), keras.Sequential([last])),
    "softmax layer": lambda body, last: functional(body, last, layers.Softmax()),
    "nested, then softmax": lambda body, last: functional(keras.Sequential([body, last]), ops.softmax),
    "subclassed inside": lambda body, last: functional(Subclassed(body, last)),
}


@pytest.mark.parametrize("arrange", ARRANGEMENTS.values(), ids=ARRANGEMENTS)
def test_the_embedding_is_the_last_layers_input_and_softmax_is_applied_once(arrange):
    body = keras.Sequential([layers.Rescaling(1 / 255), layers.Flatten(), layers.Dense(6, "tanh")])
    last, images = layers.Dense(3), noise(2, 4, 5, 3)
    outputs = image_classifier(arrange(body, last), "abc", shape=(4, 5, 3))(images)
    embedding = body(images.astype("float32"))
    np.testing.assert_allclose(outputs["embedding"], embedding, atol=1e-6)
    np.testing.assert_allclose(outputs["probabilities"], softmax(last(embedding), axis=1), atol=1e-6)


def test_a_convolutional_last_layer_has_its_input_pooled():
    images = noise(2, 4, 5, 3)
    model = image_classifier(functional(layers.Conv2D(3, 1), layers.GlobalAveragePooling2D()))
    np.testing.assert_allclose(model(images)["embedding"], images.mean(axis=(1, 2)), rtol=1e-5)
    assert model.class_names == ("0", "1", "2")


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (lambda: functional(layers.Flatten(), layers.Dense(3)), "2 class names, but the model has 3"),
        (lambda: functional(layers.Flatten(), layers.Dense(1)), "two or more classes"),
        (lambda: functional(layers.Flatten(), lambda x: [x, layers.Dense(2)(x)]), "one output"),
        (lambda: keras.Sequential([keras.Input((4, 4, 5)), layers.Flatten()]), "H×W×1 or H×W×3"),
        (lambda: keras.Sequential([keras.Input((None, None, 3)), layers.GlobalMaxPooling2D()]), "image size"),
    ],
)
def test_networks_that_cannot_be_served_are_refused(network, message):
    with pytest.raises(InputError, match=message):
        image_classifier(network(), ["a", "b"])

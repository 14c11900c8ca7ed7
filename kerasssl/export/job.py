"""Turn whatever a user asks to export into one serving model, its metadata, and the check that a file must pass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from kerasssl.core.copies import copy_network, is_mixed
from kerasssl.core.method import Method
from kerasssl.data.spec import Spec
from kerasssl.errors import InputError
from kerasssl.export import serving

TOLERANCE = 2e-3  # in a probability, or relative to an embedding's largest value
SCALES = ((0.0, 1.0), (-1.0, 1.0), serving.PIXEL_RANGE)


class ExportError(InputError):
    """The model cannot be written in the format, or the file does not compute what Keras does."""


@dataclass(frozen=True)
class Job:
    """A float32 serving model, the JSON values that travel with it, and batches to compare on."""

    model: keras.Model
    metadata: dict[str, Any]
    batches: list[Any]  # each an array, or a list of them for a model of several inputs
    value_range: tuple[float, float] = serving.PIXEL_RANGE  # of the network inside an image model

    @property
    def feeds(self) -> list[dict[str, np.ndarray]]:
        """Each batch by the names of the inputs."""
        names = [tensor.name for tensor in self.model.inputs]
        return [dict(zip(names, keras.tree.flatten(batch), strict=True)) for batch in self.batches]

    def as_inputs(self, sample: np.ndarray) -> np.ndarray:
        """Inputs as the network takes them, or uint8 images, as the exported model takes them."""
        (declared,) = self.model.inputs
        if "image_size" in self.metadata:
            sample = _as_rgb(sample, self.value_range)
        shape = declared.shape[1:]
        if sample.ndim != 1 + len(shape) or any(
            a not in (None, b) for a, b in zip(shape, sample.shape[1:], strict=True)
        ):
            raise InputError(f"The model takes inputs of shape {shape}, but those of `sample` are {sample.shape[1:]}.")
        if not np.isfinite(sample).all():
            raise InputError("`sample` holds values that are not finite.")
        return sample.astype(declared.dtype)

    def verify(self, results: Sequence[Mapping[str, np.ndarray]]) -> None:
        """Raise unless `results`, the exported file's outputs for `batches`, all agree with Keras."""
        for batch, exported in zip(self.batches, results, strict=True):
            with keras.device("cpu:0"):  # a GPU may multiply float32 at lower precision
                outputs = serve(self.model, *keras.tree.flatten(batch))
            for name, tensor in outputs.items():
                expected = keras.ops.convert_to_numpy(tensor)
                if not np.isfinite(expected).all():
                    raise ExportError(f"The model's {name} output is not finite, so nothing was exported.")
                scale = 1.0 if name == "probabilities" else max(np.abs(expected).max(), 1e-6)
                same_shape = exported[name].shape == expected.shape
                error = np.abs(exported[name] - expected).max() / scale if same_shape else np.inf
                if not error <= TOLERANCE:
                    raise ExportError(f"The exported {name} output is {error:.2g} off Keras's, so nothing was written.")


def serve(model: keras.Model, *inputs: Any) -> dict[str, Any]:
    return model(inputs[0] if len(inputs) == 1 else list(inputs), training=False)


def prepare(model: keras.Model, class_names: Sequence[str] | None, sample: np.ndarray | None) -> Job:
    """The job for a Method, a plain Keras model or a serving model."""
    if not isinstance(model, keras.Model):
        raise InputError(f"Only a Keras model can be exported, not a {type(model).__name__}.")
    if sample is not None and not len(sample := np.asarray(sample[:4])):
        raise InputError("`sample` is empty.")
    network, spec = (model.predictor, model.spec) if isinstance(model, Method) else (model, None)
    if not network.built:
        if sample is None:
            raise InputError("The model is not built: train it, or pass `sample`, a few inputs as it takes them.")
        network(sample)
    if is_mixed(network):
        network = copy_network(network, dtype="float32")
    value_range = serving.PIXEL_RANGE
    if not serving.served_image_size(network):
        stated, classifies = getattr(model, "value_range", None), getattr(model, "classifies", True)
        network, value_range = _serve(network, spec, stated, sample, classifies)

    metadata: dict[str, Any] = {}
    if "probabilities" in network.output:
        own_names = getattr(spec or model, "class_names", None)
        metadata["class_names"] = serving.checked_names(network, own_names if class_names is None else class_names)
    if threshold := getattr(model, "unsure_below", None):
        metadata["unsure_below"] = threshold
    if size := serving.served_image_size(network):
        metadata["image_size"] = size
        return Job(network, metadata, _image_batches(size, sample), value_range)
    return Job(network, metadata, _array_batches(network.inputs[0], sample))


def _serve(
    network: keras.Model,
    spec: Spec | None,
    stated: tuple[float, float] | None,
    sample: np.ndarray | None,
    classifies: bool,
) -> tuple[keras.Model, tuple[float, float]]:
    """The serving model, and the values that the network takes for black and white."""
    declared = serving.declared_shape(network)
    value_range = serving.PIXEL_RANGE
    shape: tuple[int | None, ...]
    if spec is not None:
        # The darkest and brightest pixel of a pool need not be black and white: find the usual scale that they are on.
        low, high = spec.value_range
        scales = [stated] if stated else [(black, white) for black, white in SCALES if black <= low and high <= white]
        shape, tokens = spec.shape, spec.kind == "tokens"
        images = spec.kind == "images" and shape[2:] in ((), (1,), (3,)) and bool(scales)
        value_range = scales[0] if scales else value_range
    else:
        if sample is None and declared is None:
            raise InputError("The model does not declare its input: pass `sample`, a few inputs as it takes them.")
        shape = (declared or ()) if sample is None else sample.shape[1:]
        if declared and len(declared) == 3 and None not in declared:  # the sample may be RGB for a grey network
            shape = declared
        dtype = np.dtype(network.inputs[0].dtype if sample is None else sample.dtype)
        images, tokens = len(shape) == 3 and shape[-1] in (1, 3), dtype.kind in "iu"
        if images and sample is not None and not tokens and (sample.min() < 0 or sample.max() <= 1):
            raise InputError(
                "The sample's pixels are not 0 to 255. State their scale: "
                "export `image_classifier(network, class_names, value_range=(black, white))`."
            )
    if images:
        return serving.image_model(network, shape, value_range, classifies), value_range
    return serving.array_model(network, declared or shape, "int32" if tokens else "float32", classifies), value_range


def _image_batches(size: tuple[int, int], sample: np.ndarray | None) -> list[np.ndarray]:
    """Noise and the sample at the training size, and one colour at another: resized noise could round either way."""
    height, width = size
    noise = np.random.default_rng(0).integers(0, 256, (2, height, width, 3), "uint8")
    batches = [noise, np.full((1, height + 9, width // 2 + 1, 3), (200, 120, 40), "uint8")]
    if sample is not None and sample.dtype == np.uint8 and sample.shape[1:3] == size:
        batches.append(_as_rgb(sample, serving.PIXEL_RANGE))
    return batches


def _as_rgb(images: np.ndarray, value_range: tuple[float, float]) -> np.ndarray:
    if images.ndim < 3 or images.shape[3:] not in ((), (1,), (3,)):
        raise InputError(f"`sample` must hold grey or RGB images, not arrays of shape {images.shape[1:]}.")
    if images.dtype != np.uint8:
        black, white = value_range
        levels = np.rint((images - black) * (255 / (white - black)))
        if not (levels.min() >= 0 and 1 < levels.max() <= 255):
            raise InputError(f"The sample's pixels are not {black:g} to {white:g}. Give them so, or as uint8.")
        images = levels.astype("uint8")
    return np.broadcast_to(images.reshape(*images.shape[:3], -1), (*images.shape[:3], 3)).copy()


def _array_batches(inputs: keras.KerasTensor, sample: np.ndarray | None) -> list[np.ndarray]:
    if sample is None:
        random, shape = np.random.default_rng(0), (3, *(side or 8 for side in inputs.shape[1:]))
        sample = random.integers(0, 2, shape) if inputs.dtype == "int32" else random.normal(size=shape)
    return [sample.astype(inputs.dtype), sample[:1].astype(inputs.dtype)]

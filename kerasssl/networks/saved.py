"""The model of a run or of a zoo entry, as a backbone."""

from pathlib import Path

import keras

from kerasssl.core.copies import copy_network, origin
from kerasssl.core.types import Tensor
from kerasssl.data.cache import key_of
from kerasssl.errors import InputError
from kerasssl.networks.backbone import Backbone
from kerasssl.networks.names import RESIZED, is_zoo_entry, saved_model_of


def load_saved(path: Path) -> keras.Model:
    """The model in a `.keras` file, which may run no code of its own."""
    try:
        return keras.saving.load_model(path, compile=False)
    except Exception as error:  # damage fails in zipfile, h5py or Keras
        raise InputError(f"{path} cannot be loaded: {str(error).splitlines()[0]}") from error


def saved_backbone(name: str) -> Backbone | None:
    """The encoder of a run or of a zoo entry, or None if the name is that of neither."""
    if path := saved_model_of(name):
        return SavedBackbone(path)
    if not is_zoo_entry(name):
        return None
    from kerasssl.zoo.loading import ZooBackbone  # not at the top, since the zoo's heads stand on backbones

    return ZooBackbone(name)


def branch(inputs: Tensor, output: Tensor) -> keras.Model:
    """The model from `inputs` to `output`, also without the layers of nested models that serve other outputs."""
    node = origin(output)
    if not isinstance(nested := node.operation, keras.Model):
        return keras.Model(inputs, output)
    (source,), place = node.input_tensors, [tensor is output for tensor in node.output_tensors].index(True)
    inner = branch(nested.inputs[0], nested.outputs[place])
    return inner if source is inputs else keras.Model(inputs, inner(source))


class ServedBackbone(Backbone):
    """What lies between the resized image and the `embedding` in a serving model."""

    def __init__(self, served: keras.Model, key: str) -> None:
        self._encoder, self.key = keras.Model(served.get_layer(RESIZED).output, served.output["embedding"]), key
        self.image_size, self.width = self._encoder.input_shape[1:3], self._encoder.output_shape[-1]

    def build(self, precision: str) -> keras.Model:
        return copy_network(self._encoder, None if precision == "float32" else precision)


class SavedBackbone(ServedBackbone):
    """The encoder in a run's Keras file."""

    def __init__(self, path: Path) -> None:
        served = load_saved(path)
        if RESIZED not in [layer.name for layer in served.layers]:
            raise InputError(f"{path} is not the image model of a run.")
        super().__init__(served, f"run-{key_of(path)}")

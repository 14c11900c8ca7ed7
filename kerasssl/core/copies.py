"""Looking into a user's network, and copying it."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import ops

from kerasssl.core.cloning import built_clone
from kerasssl.errors import InputError


def layers_of(layer: keras.Layer) -> list[keras.Layer]:
    """The layer and all layers inside it, each once."""
    return layer._flatten_layers()


def origin(tensor: keras.KerasTensor) -> Any:
    """The node of the call that made a symbolic tensor. Its operation's `.input` is that of the first call only."""
    operation, call, _ = tensor._keras_history
    return operation._inbound_nodes[call]


def seed_states(layer: keras.Layer) -> list[keras.Variable]:
    """The state of every `keras.random.SeedGenerator` inside the layer: its variables that are no weights."""
    weights = {id(weight) for weight in layer.weights}
    return [variable for variable in layer.variables if id(variable) not in weights]


def is_mixed(network: keras.Layer) -> bool:
    """Whether any part of the network computes in 16 bits."""
    return any(layer.compute_dtype in ("float16", "bfloat16") for layer in layers_of(network))


@contextmanager
def unchanged(variables: Sequence[keras.Variable]) -> Iterator[None]:
    """Put the variables back as they were once the block ends."""
    before = [ops.copy(variable.value) for variable in variables]
    yield
    for variable, value in zip(variables, before, strict=True):
        variable.assign(value)


def copy_network(network: keras.Model, dtype: str | None = None, fresh: bool = False) -> keras.Model:
    """A network of the same architecture that shares no weight with this built one.

    Args:
        dtype: The copy's dtype policy; by default each layer keeps its own.
        fresh: Leave the copy's weights as their initializers draw them.
    """
    custom = [type(layer) for layer in layers_of(network)]
    custom += [layer.activation for layer in layers_of(network) if inspect.isfunction(getattr(layer, "activation", 0))]
    try:
        with keras.saving.custom_object_scope({c.__name__: c for c in custom if not c.__module__.startswith("keras")}):
            twin = built_clone(network, {})
    except (NotImplementedError, TypeError, ValueError) as error:
        raise _uncopyable(network, "it cannot be rebuilt from its config") from error
    for copied, layer in zip(_adapted(twin), _adapted(network), strict=True):
        if hasattr(layer, "get_vocabulary"):
            copied.set_vocabulary(layer.get_vocabulary())
        elif layer.weights:
            copied.set_weights(layer.get_weights())
            copied.finalize_state()
    if not fresh:
        for copied, weight in zip(twin.weights, network.weights, strict=True):
            copied.assign(ops.copy(weight.value))
        _check_alike(twin, network)
    if dtype:
        for layer in layers_of(twin):
            layer.dtype_policy = dtype
    return twin


def _adapted(network: keras.Model) -> list[keras.Layer]:
    """Preprocessing layers, which compute from more than their weights."""
    return [layer for layer in layers_of(network) if hasattr(layer, "adapt")]


def _check_alike(twin: keras.Model, network: keras.Model) -> None:
    """A config and weights may not be all there is to a layer. Where the input is declared, try one."""
    inputs = getattr(network, "inputs", None) or []
    if len(inputs) == 1 and None not in inputs[0].shape[1:]:
        x = ops.ones((1, *inputs[0].shape[1:]), inputs[0].dtype)

        def answer(model: keras.Model) -> np.ndarray:
            return ops.convert_to_numpy(ops.cast(keras.tree.flatten(model(x, training=False))[0], "float32"))

        expected = answer(network)
        alike = partial(np.allclose, expected, rtol=0.02, atol=1e-3, equal_nan=True)
        if not alike(answer(twin)) and alike(answer(network)):  # some networks are random even in inference
            raise _uncopyable(network, "its copy gives other outputs")


def _uncopyable(network: keras.Model, reason: str) -> InputError:
    return InputError(
        f"The network {network.name!r} cannot be copied, as {reason}. Make each custom get_config() complete, "
        "or pass average_decay=0 to train without an averaged copy."
    )

"""Deployment files. Names load on first use, so that `kerasssl.export.runtime` needs neither Keras nor TensorFlow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kerasssl.export.files import to_int8, to_onnx, to_saved_model
    from kerasssl.export.serving import chain, image_classifier

__all__ = ["chain", "image_classifier", "to_int8", "to_onnx", "to_saved_model"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{'files' if name.startswith('to_') else 'serving'}"), name)

"""Every device that this job may use, and the fastest safe way to compute on them."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any

import keras

from kerasssl import cluster
from kerasssl.core.precision import dtype_policy
from kerasssl.errors import InputError
from kerasssl.hardware import cpu_has_bfloat16

ON_TENSORFLOW = keras.backend.backend() == "tensorflow"


@dataclass(frozen=True)
class Setup:
    """How a step is computed."""

    device: str
    replicas: int
    policy: str
    jit_compile: bool
    steps_per_execution: int

    def __str__(self) -> str:
        return f"{self.replicas} × {self.device}, {keras.backend.backend()}, {self.policy}{', XLA' * self.jit_compile}"


def choose(capability: float | None, replicas: int, images: bool) -> Setup:
    """The setup for GPUs of that compute capability, or for the CPU. 16 bits pay off for images only."""
    if capability is None:
        policy = "mixed_bfloat16" if images and ON_TENSORFLOW and cpu_has_bfloat16() else "float32"
        return Setup("CPU", replicas, policy, not ON_TENSORFLOW, 1)  # TensorFlow's XLA is slower on a CPU
    policy = "float32" if not images or capability < 7 else "mixed_float16" if capability < 8 else "mixed_bfloat16"
    compiles = not ON_TENSORFLOW or replicas == 1
    return Setup("GPU", replicas, policy, compiles, 10 if compiles else 1)


@cache
def strategy() -> Any:
    """The cluster of `TF_CONFIG`, else all local GPUs, else None. A cluster is joined before other TensorFlow work."""
    if not ON_TENSORFLOW:
        if cluster.workers() > 1:
            raise InputError("TF_CONFIG names a cluster, which needs KERAS_BACKEND=tensorflow.")
        return keras.distribution.DataParallel() if len(keras.distribution.list_devices()) > 1 else None
    import tensorflow as tf

    if cluster.workers() > 1:
        return tf.distribute.MultiWorkerMirroredStrategy()
    return tf.distribute.MirroredStrategy() if len(tf.config.list_logical_devices("GPU")) > 1 else None


def detect(images: bool) -> Setup:
    if ON_TENSORFLOW:
        import tensorflow as tf

        replicas = strategy().num_replicas_in_sync if strategy() else 1
        details = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
        capabilities = [detail.get("compute_capability", (0,))[0] for detail in details]
    else:
        import jax

        replicas = strategy().num_model_replicas if strategy() else 1
        capabilities = [float(getattr(d, "compute_capability", 0)) for d in jax.devices() if d.platform != "cpu"]
    return choose(min(capabilities, default=None), replicas, images)


@contextmanager
def using(setup: Setup) -> Iterator[None]:
    """Models made and trained in this block use the setup's devices and precision."""
    lost: tuple[type[Exception], ...] = ()
    if cluster.workers() > 1:
        import tensorflow as tf

        lost = (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError)
    try:
        with dtype_policy(setup.policy), strategy().scope() if strategy() else nullcontext():
            yield
    except lost as error:
        raise ConnectionError("A worker was lost. Run the same command on every worker to go on.") from error

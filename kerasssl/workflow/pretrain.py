"""Images without labels in, the run folder of an encoder out."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kerasssl.cluster import is_chief
from kerasssl.data.cache import digests_of
from kerasssl.data.listing import class_names, with_pool
from kerasssl.data.photos import TWO_LABELS, select, tell
from kerasssl.data.pool import Pool
from kerasssl.errors import InputError
from kerasssl.progress import say
from kerasssl.workflow import deploy, runs
from kerasssl.workflow.inputs import Inputs, check_backbone, overlaps, read_labeled
from kerasssl.workflow.settings import Pretraining
from kerasssl.workflow.startup import import_keras_quietly

if TYPE_CHECKING:
    import keras

    from kerasssl.workflow.fitting import Fitted

ADAPTED = 128  # images whose statistics the untrained encoder's BatchNorm gets, to be a fair baseline
SHOWN, NEIGHBOURS, SEARCHED = 8, 10, 2000  # the report's rows, their length, and the images that they are found among


def pretrain(settings: Pretraining, out: Path) -> dict[str, Any] | None:
    """Train, or resume an unfinished run, and return its record. Workers other than the chief return None."""
    runs.check_available(out)
    inputs = _gather(settings, out)
    check_backbone(settings.backbone)
    if not is_chief():
        _learn(settings, inputs, out)
        return None
    with runs.claimed(out, {**settings.options, "data": inputs.fingerprint()}):
        say(f"{len(inputs.training):,} images.")
        tell(TWO_LABELS, inputs.findings.get(TWO_LABELS, ()))
        runs.finish(out, _lead(settings, inputs, out))
    return runs.read_record(out)


def _gather(settings: Pretraining, out: Path) -> Inputs:
    """The probe's images stand where a classifier has its test set."""
    pool = with_pool({}, settings.pool)
    listed = read_labeled(settings.probe, ignore=[settings.pool, out]) if settings.probe else {}
    probe = {file: label for file, label in listed.items() if label}
    names = class_names(probe)
    if settings.probe and not 2 <= len(names) < len(probe):
        raise InputError(f"A probe needs two classes or more, and more images than classes; {settings.probe} has not.")
    digests = digests_of(list(pool | probe))
    two_labels, _, _ = overlaps({}, probe, digests)
    return Inputs(names, pool, pool, probe, digests, {TWO_LABELS: two_labels} if two_labels else {})


def _learn(settings: Pretraining, inputs: Inputs, out: Path) -> tuple[Pool, Pool, "Fitted", dict[str, Any]]:
    """The pool, the probe's images, the trained method, and the probes' scores before and after."""
    import_keras_quietly()
    import keras

    from kerasssl import networks
    from kerasssl.pretraining import KNNProbe, LinearProbe, adapt_batch_norm
    from kerasssl.workflow import devices, fitting
    from kerasssl.workflow.examples import load_examples

    devices.strategy()  # a cluster must be joined before any other TensorFlow work
    overrides = fitting.overrides_for(settings.entry, {"views": settings.views}, settings.pairs)
    examples = load_examples(settings, inputs)
    tell("Skipped files", examples.pool.skipped)
    pool, probe = select(examples.pool, inputs.training, ()), select(examples.pool, inputs.test, inputs.class_names)
    if len(pool) < 2:
        raise InputError(f"Pretraining needs many images, but {settings.pool} has {len(pool)} that can be read.")

    def build() -> keras.Model:
        if examples.backbone:
            return examples.backbone.build(keras.config.dtype_policy().name)
        return networks.NETWORKS[settings.backbone](pool.x.shape[1:], None)

    probes = {"kNN accuracy": KNNProbe(probe), "Linear probe": LinearProbe(probe)} if len(probe) else {}
    keras.utils.set_random_seed(settings.seed)
    first = build()
    adapt_batch_norm(first, [pool.x[:: len(pool) // ADAPTED + 1].astype("float32")] if probes else [])
    untrained = {name: each.score(first) for name, each in probes.items()}
    minutes, steps = settings.length
    fitted = fitting.fit_method(
        settings.entry,
        build,
        pool,
        folder=out / runs.WORKSPACE / "method",
        minutes=minutes,
        steps=steps,
        seed=settings.seed,
        overrides=overrides,
        callbacks=list(probes.values()),
        title=f"Training {settings.entry.name}",
    )
    scores = {name: {"untrained": untrained[name], "trained": p.score(fitted.predictor)} for name, p in probes.items()}
    return pool, probe, fitted, scores


def _lead(settings: Pretraining, inputs: Inputs, out: Path) -> dict[str, Any]:
    """Learn, and write every file of the run but its record, which is returned."""
    pool, probe, fitted, probes = _learn(settings, inputs, out)
    from kerasssl.export import serving
    from kerasssl.workflow import report

    record = {
        "settings": settings.as_json(),
        "versions": runs.versions(),
        "image_size": list(pool.x.shape[1:3]),
        "counts": {"unlabeled": len(pool), "probe": len(probe)},
        "steps": fitted.steps,
        "setup": fitted.setup,
        "findings": inputs.findings | ({"Skipped files": pool.skipped} if pool.skipped else {}),
        "collapsed": fitted.method.collapse and str(fitted.method.collapse),
        "probes": probes,
    }
    model = serving.image_model(fitted.predictor, pool.x.shape[1:], serving.PIXEL_RANGE, classifies=False)
    deploy.write_models(model, out, record)
    report.write_encoder_report(out / runs.REPORT, record, fitted.history, _neighbours(fitted.predictor, pool))
    return record


def _neighbours(encoder: "keras.Model", pool: Pool) -> list[list[str]]:
    """Some files, each followed by its nearest."""
    from sklearn.metrics.pairwise import cosine_distances

    from kerasssl.core.outputs import outputs_in_batches

    sample = np.random.default_rng(0).permutation(len(pool))[:SEARCHED]
    embeddings = np.concatenate(list(outputs_in_batches(encoder, pool.x[sample])))
    distances = cosine_distances(embeddings[:SHOWN], embeddings)
    np.fill_diagonal(distances, -1)
    return [[pool.files[i] for i in sample[row[: 1 + NEIGHBOURS]]] for row in distances.argsort(axis=1)]

"""Rebuild zoo entries from their recipe.json: train, score beside the labels alone, and write weights and card.

python tools/zoo_rebuild.py DATA mnist-uda cora-gcn --work work/

Trained networks are kept in --work, so a command that was stopped goes on, and entries share their baselines.
"""

import argparse
import json
import platform
import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from zoo_data import CORA_CLASSES, FACTS, read_pool

from kerasssl import __version__, networks, registry, zoo
from kerasssl.core.copies import copy_network
from kerasssl.data import UNLABELED, Pool
from kerasssl.export import chain
from kerasssl.networks.names import SHORT_NAMES
from kerasssl.workflow import devices, runs
from kerasssl.workflow.examples import embedded
from kerasssl.workflow.fitting import fit_method, overrides_for
from kerasssl.workflow.head import fit_head
from kerasssl.workflow.learning import classify
from kerasssl.workflow.zoo.publish import method_facts
from kerasssl.workflow.zoo.scoring import Images, in_keras, read_images, split_of
from kerasssl.zoo import graphs, loading
from kerasssl.zoo.folder import sha256
from kerasssl.zoo.places import CATALOGUE
from kerasssl.zoo.writing import pinned, write_entry

Recipe = Mapping[str, Any]
RECIPE = "recipe.json"
VERSIONS = runs.versions() | {"kerasssl": __version__}  # the metadata of an editable install may be older
PROBE_PENALTY = 3.0  # that of `LinearProbe`


@dataclass(frozen=True)
class Trained:
    """The arguments of `write_entry`."""

    facts: dict[str, Any]
    whole: keras.Model
    parts: dict[str, keras.Model]
    graph: bytes = b""


@dataclass(frozen=True)
class Workshop:
    data: Path
    work: Path
    out: Path
    machine: str

    def rebuild(self, name: str) -> None:
        recipe = json.loads((CATALOGUE / name / RECIPE).read_bytes())
        told = {"name": name, "summary": recipe.pop("summary"), "licence": "Apache-2.0", "recipe": recipe}
        train = self.on_a_graph if recipe["data"] == "cora" else self.head if "backbone" in recipe else self.on_pixels
        trained = train(recipe)
        facts = method_facts(recipe.get("training", {}).get("method")) | told | trained.facts
        facts |= {"data": FACTS[recipe["data"]] | trained.facts["data"]}
        shutil.rmtree(new := self.work / name, ignore_errors=True)
        card = write_entry(new, facts, trained.whole, trained.parts, trained.graph).card
        shutil.copytree(new, self.out / name, dirs_exist_ok=True)
        print(f"{name}: {card.accuracy:.2%}; labels alone {card.labels_only_accuracy:.2%}", flush=True)

    def on_pixels(self, recipe: Recipe) -> Trained:
        pool = read_pool(recipe, self.data)
        parts, facts = self.fitted(recipe, "training", pool)
        baseline = self.fitted(recipe, "baseline", pool)[0]["network"]
        classifier = network = parts["network"]
        if is_encoder := registry.find(recipe["training"]["method"]).takes == "encoder":
            parts["probe"] = probe_of(network, pool)
            classifier = chain(network, parts["probe"])
        test = read_images(self.data, recipe["data"], pool.class_names, pool.x.shape[1:])
        facts |= {
            "kind": "encoder" if is_encoder else "classifier",
            "network": recipe["network"],
            "accuracy": accuracy(classifier, test),
            "labels_only_accuracy": accuracy(baseline, test),
        }
        if not is_encoder:
            facts["unsure_below"] = threshold(classifier, pool)
        return Trained(facts | about(recipe, pool, len(test.truth)), network, parts)

    def head(self, recipe: Recipe) -> Trained:
        backbone = networks.load_backbone(recipe["backbone"]).detailed
        pool = read_pool(recipe, self.data, backbone)
        head = fit_head(pool.x, pool.y, recipe["seed"], backbone.views)
        files = [str(self.data / recipe["data"] / file) for file in split_of(recipe["data"])["test"]]
        test, truth = embedded(backbone, files), {file: Path(file).parent.name for file in files}
        test = replace(test, class_names=pool.class_names)
        facts = {
            "kind": "classifier",
            "network": f"A linear head on {recipe['backbone']}",
            "paper": "DINOv2: Oquab et al. 2023, arXiv:2304.07193",
            "backbone": {"parts": [pinned(SHORT_NAMES[recipe["backbone"]])], "detailed": True},
            "hardware": f"{self.machine}; features in {backbone.precision}",
            "versions": VERSIONS,
            "accuracy": classify(head.model, test).score(truth).accuracy,
            "labels_only_accuracy": classify(head.labels_only, test).score(truth).accuracy,
            "unsure_below": threshold(head.model, pool),
        }
        whole = chain(backbone.model, head.model)
        return Trained(facts | about(recipe, pool, len(test)), whole, {"network": head.model})

    def on_a_graph(self, recipe: Recipe) -> Trained:
        """The baseline is the same network with no edges, so that nothing reaches it from unlabeled nodes."""
        from kerasssl.export.graph_networks import WholeGraph

        data, training = dict(np.load(self.data / f"{recipe['data']}.npz")), recipe["training"]
        truth, known, tested = data["labels"], data["train_mask"], data["test_mask"]
        method, alone = (
            registry.find(training["method"])
            .load()(random_state=recipe["seed"], **training["settings"])
            .fit(data["features"], np.where(known, truth, UNLABELED), edges)
            for edges in (data["edges"], data["edges"][:0])
        )
        facts = {
            "kind": "graph",
            "network": f"{method.n_layers} layers of {training['method']}",
            "data": {"labeled": int(known.sum()), "unlabeled": int((~known).sum()), "test": int(tested.sum())},
            "hardware": f"{self.machine}; {devices.detect(images=False)}",
            "versions": VERSIONS,
            "accuracy": np.mean((method.transduction_ == truth)[tested]),
            "labels_only_accuracy": np.mean((alone.transduction_ == truth)[tested]),
            "class_names": CORA_CLASSES,
        }
        whole = WholeGraph.of(method)
        return Trained(facts, whole, {"network": whole}, graphs.config_of(method))

    def fitted(self, recipe: Recipe, run: str, pool: Pool) -> tuple[dict[str, keras.Model], dict[str, Any]]:
        """The networks of the recipe's `training` or `baseline`, and what the card says of that run."""
        shared = {key: value for key, value in recipe.items() if key not in ("training", "baseline")}
        folder = self.work / sha256(json.dumps(shared | recipe[run], sort_keys=True).encode())[:16]
        if not (folder / "facts.json").exists():
            self.fit(recipe, recipe[run], pool, folder)
        parts = {path.stem: keras.saving.load_model(path) for path in folder.glob("*.keras")}
        facts = json.loads((folder / "facts.json").read_bytes())
        hardware = f"{self.machine}; {facts['setup']}; {facts['cpu_seconds']} CPU seconds"
        return parts, {"hardware": hardware, "versions": facts["versions"]}

    def fit(self, recipe: Recipe, run: Recipe, pool: Pool, folder: Path) -> None:
        entry, start = registry.find(run["method"]), time.process_time()
        classes = None if entry.takes == "encoder" else len(pool.class_names)
        implied = {"teacher": self.logits_of(run["teacher"], pool)} if "teacher" in run else {}
        if implied or not classes:  # neither a student nor an encoder sees a label
            pool = replace(pool, y=np.full_like(pool.y, UNLABELED))
        network = networks.NETWORKS[recipe["network"]]
        fitted = fit_method(
            entry,
            partial(network, pool.x.shape[1:], classes, **recipe.get("network_settings", {})),
            pool,
            folder=folder / "checkpoints",
            steps=run["steps"],
            seed=recipe["seed"],
            overrides=overrides_for(entry, implied, run["settings"]),
            checkpoint_seconds=120,
            title=f"Training {entry.name}",
        )
        fitted.predictor.save(folder / "network.keras")
        if entry.family == "generative" and hasattr(fitted.method, "decoder"):
            generator_of(fitted.method).save(folder / "generator.keras")
        facts = {"setup": fitted.setup, "cpu_seconds": round(time.process_time() - start), "versions": VERSIONS}
        (folder / "facts.json").write_text(json.dumps(facts))

    def logits_of(self, teacher: str, pool: Pool) -> np.ndarray:
        """Those of a head in the zoo, from its backbone's cached features."""
        entry = zoo.find(self.out / teacher if (self.out / teacher).is_dir() else teacher)
        features = embedded(loading.backbone_of(entry.card), pool.files).x[:]
        return loading.stored(entry, "network").predict(features, 512, verbose=0)


def about(recipe: Recipe, pool: Pool, tested: int) -> dict[str, Any]:
    drawn = f"{recipe['labels_per_class']} labels a class, drawn by keep_labels with seed {recipe['seed']}."
    counts = {"labeled": len(pool.labeled), "unlabeled": len(pool) - len(pool.labeled), "test": tested}
    return {"data": {"split": f"{FACTS[recipe['data']]['split']} {drawn}", **counts}, "class_names": pool.class_names}


def accuracy(classifier: keras.Model, test: Images) -> float:
    return float(np.mean(test.answers(in_keras(classifier)).argmax(axis=1) == test.truth))


def threshold(classifier: keras.Model, pool: Pool) -> float:
    """As a run finds it, here on the first 5,000 examples."""
    x = pool.x[:5000]
    return classify(classifier, Pool(x, pool.y[: len(x)], pool.class_names)).threshold()


def probe_of(encoder: keras.Model, pool: Pool) -> keras.Model:
    """Logistic regression on the standardised embeddings of the labeled examples, as one Dense layer."""
    x = encoder.predict_on_batch(pool.x[pool.labeled])
    scaler = StandardScaler().fit(x)
    fitted = LogisticRegression(C=1 / PROBE_PENALTY, max_iter=1000).fit(scaler.transform(x), pool.y[pool.labeled])
    kernel = fitted.coef_.T / scaler.scale_[:, None]
    embedding = keras.Input(x.shape[1:])
    probe = keras.Model(embedding, keras.layers.Dense(len(fitted.classes_), name="logits")(embedding), name="probe")
    probe.set_weights([kernel, fitted.intercept_ - scaler.mean_ @ kernel])
    return probe


def generator_of(method: Any) -> keras.Model:
    """A VAE's decoder, with pixels from 0 to 255 as its output."""
    code = keras.Input(method.decoder.input_shape[1:])
    means = keras.layers.Activation("sigmoid")(copy_network(method.decoder, "float32")(code))
    pixels = keras.layers.Reshape(method.spec.shape)(keras.layers.Rescaling(255.0)(means))
    return keras.Model(code, pixels, name="generator")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of the data sets")
    parser.add_argument("names", nargs="+", help="folders of zoo/")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--out", type=Path, default=CATALOGUE, help="by default zoo/ itself")
    parser.add_argument("--machine", default=platform.machine(), help='for the card, such as "one AMD EPYC core"')
    args = parser.parse_args()
    for name in args.names:
        Workshop(args.data, args.work, args.out, args.machine).rebuild(name)


if __name__ == "__main__":
    main()

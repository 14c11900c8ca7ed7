"""Export zoo entries to ONNX and to SavedModel, and count the test examples on which each has Keras's top class.

python tools/zoo_exports.py DATA [NAME ...]

An encoder's class is the one that its probe gives to the exported embedding. Keras's accuracy is held against the
card's, as `kerasssl zoo verify --data` does. The exit status is 1 if a file agrees on less than 99.5%.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tensorflow as tf

from kerasssl import export, zoo
from kerasssl.export.runtime import open_session
from kerasssl.workflow.zoo.scoring import Run, in_keras, read_tested
from kerasssl.workflow.zoo.verify import judged
from kerasssl.zoo.loading import stored

LEAST = 0.995


def check(name: str, data: Path, scratch: Path) -> bool:
    entry, model = zoo.find(name), zoo.load(name)
    tested = read_tested(entry.card, data)
    probe = stored(entry, "probe") if entry.card.kind == "encoder" else None
    output = "embedding" if probe else "probabilities"
    session = open_session(export.to_onnx(model, scratch / "model.onnx"))
    saved = tf.saved_model.load(str(export.to_saved_model(model, scratch / "saved")))
    exported: dict[str, Run] = {
        "ONNX": lambda inputs: session.run([output], inputs)[0],
        "SavedModel": lambda inputs: saved.signatures["serving_default"](**inputs)[output].numpy(),
    }
    expected = tested.answers(in_keras(zoo.load(name, part="probe") if probe else model)).argmax(axis=1)
    agreements = {}
    for format, run in exported.items():
        answers = tested.answers(run)
        agreements[format] = np.mean(np.argmax(probe(answers) if probe else answers, axis=1) == expected)
    shown = "".join(f"; {format} {share:.2%}" for format, share in agreements.items())
    print(f"{name}: {judged(entry.card, np.mean(expected == tested.truth), len(expected))}{shown}", flush=True)
    return bool(min(agreements.values()) >= LEAST)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of the data sets")
    parser.add_argument("names", nargs="*", default=zoo.names())
    args = parser.parse_args()
    with TemporaryDirectory() as scratch:
        passed = [check(name, args.data, Path(scratch)) for name in args.names]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()

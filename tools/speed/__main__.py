"""Time kerasssl and its peers side by side on the same work, and print the ratios and peak memory.

python -m tools.speed DATA --peers PEERS/bin/python [--rows fixmatch simclr ...]

docs/speed.md says what DATA holds and how to make the peers' environment.
"""

import argparse
import tempfile
from importlib import import_module
from pathlib import Path

from .race import Bench

ROWS = ("fixmatch", "accuracy", "simclr", "rand_augment", "embedding", "exported", "commands", "steps")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--peers", type=Path, required=True, help="the interpreter of the peers' environment")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--turns", type=int, default=5, help="how often each side is timed")
    args = parser.parse_args()
    for row in args.rows:
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(args.data.absolute(), args.peers.absolute(), Path(scratch), args.turns)
            import_module(f".{row}", __package__).measure(bench)


if __name__ == "__main__":
    main()

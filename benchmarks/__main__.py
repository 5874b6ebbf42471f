"""`python -m benchmarks [TOPIC...]` prints the tables of measurements in docs/."""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

TOPICS = (
    "tracking",
    "tables",
    "memory",
    "live",
    "herding",
    "viewer",
    "shapes",
    "comparison",
    "batch",
    "accuracy",
    "farms",
)

if __name__ == "__main__":
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does
    if unknown := set(sys.argv[1:]) - set(TOPICS):
        sys.exit(f"No topic {', '.join(unknown)}. Choose from {', '.join(TOPICS)}.")
    for topic in sys.argv[1:] or TOPICS:
        print(f"\n| {topic.capitalize()} | Result |\n|---|---|")
        with tempfile.TemporaryDirectory() as folder:
            for what, figure in import_module(f"benchmarks.{topic}").measure(Path(folder)):
                print(f"| {what} | {figure} |", flush=True)

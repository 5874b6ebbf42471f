"""Imports run one way, and a command loads only what it uses."""

import ast
import shutil
import subprocess
import sys
from pathlib import Path

from planted import herded_flock, write_track

ROOT = Path(__file__).parent.parent
LAYERS = [
    "errors version",
    "records",
    "storage",
    "settings",
    "storage.runfile",
    "storage.exclusions",
    "sources detection ground roles shape",
    "robot",
    "flock",
    "analysis tracker",
    "outputs",
    "run",
    "viewer simulation batch",
    "cli",
    "__init__ __main__",
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names.split()}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def layer_of(names):
    return module if (module := ".".join(names[1:3])) in LEVEL else names[1]


def test_every_import_goes_to_a_lower_layer():
    upwards = []
    for path in (ROOT / "flocktrack").rglob("*.py"):
        part = layer_of(path.relative_to(ROOT).with_suffix("").parts)
        others = {layer_of(name.split(".")) for name in imports(path) if name.startswith("flocktrack.")} - {part}
        upwards += [(str(path), other) for other in others if LEVEL[other] >= LEVEL[part]]
    assert upwards == []


def loaded_by(*arguments, cwd):
    command = [sys.executable, "-X", "importtime", "-m", "flocktrack", *arguments]
    report = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=True).stderr
    return {line.split("|")[-1].strip().split(".")[0] for line in report.splitlines()}


def test_commands_load_only_what_they_use(tmp_path):
    assert not loaded_by("--help", cwd=tmp_path) & {"numpy", "cv2", "av"}
    tracking = loaded_by("track", ROOT / "recordings/sample.mp4", "--end", "1", cwd=tmp_path)
    assert "cv2" in tracking
    assert not tracking & {"matplotlib", "jinja2", "starlette", "uvicorn", "distributed", "rich", "pydantic"}


def test_commands_that_do_not_track_do_not_load_the_tracker(tmp_path):
    for number in range(4):
        write_track(tmp_path / f"{number}.csv", herded_flock(number, frames=30))
    (tmp_path / "trials.csv").write_text("run,dog\n0,a\n1,a\n2,b\n3,b\n")
    (tmp_path / "marks.csv").write_text("u,v,x,y\n0,0,0,0\n600,0,6,0\n600,400,6,4\n0,400,0,4\n")
    commands = [
        "train 0.csv -o m.json",
        "fit 0.csv --model m.json -o fit.csv",
        "validate 0.csv",
        "export 0.csv --format tps -o 0.tps",
        "report m.json -o m.html",
        "compare 0.csv 1.csv 2.csv 3.csv --trials trials.csv --by dog",
        "calibrate ground sample.mp4 --points marks.csv",
    ]
    shutil.copy(ROOT / "recordings/sample.mp4", tmp_path)
    script = """
import sys, flocktrack.cli, flocktrack.viewer.replay
for words in sys.argv[1:]:
    flocktrack.cli.flocktrack(words.split(), standalone_mode=False)
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script, *commands], cwd=tmp_path, text=True).split()
    assert "flocktrack.shape.model" in loaded
    assert not {f"flocktrack.{part}" for part in ("tracker", "detection", "flock", "roles", "robot")} & set(loaded)
    assert "numba" not in loaded

import random

import pytest

from flocktrack import Config, FlocktrackError, load_config
from flocktrack.settings.calibration import load_calibration

CLEAN = "flock:\n  gap: 0.001\narena: {centre: [1, -2], radius: 8}\nrobot: {present: false}\n"


def load(tmp_path, text, *overrides):
    path = tmp_path / "config.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_config(path, overrides)


@pytest.mark.parametrize(
    "typed",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "# My field\n\n---\n" + CLEAN.replace("\n", "  \n\n"),
        CLEAN.upper(),
        CLEAN.replace("0.001", "1e-3"),
        CLEAN.replace("0.001", "0,001"),
        CLEAN.replace("0.001", "'0.001'"),
        CLEAN.replace("false", "No").replace("centre", "center"),
        CLEAN.replace("  gap", "\tgap"),
        CLEAN.replace("-2", "\N{MINUS SIGN}2") + "fps:\n",
    ],
)
def test_settings_as_people_type_them(typed, tmp_path):
    config = load(tmp_path, typed)
    assert config == load(tmp_path, CLEAN)
    assert (config.flock.gap, config.arena.centre, config.robot.present) == (0.001, (1, -2), "false")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("flok: {gap: 1}", "Did you mean `flock`"),
        ("gap: 1", "Did you mean `flock.gap`"),
        ("flock: {gap: -1}\nfps: fast", r"`flock.gap` must be a number above 0.*`fps` must be"),
        ("flock: {gap: .nan}", "`flock.gap` must be"),
        ("flock:\n  gap: 1,500", "`flock.gap` must be"),
        ("flock: {gap: 1,5}", "decimal"),
        ("arena: {centre: [1,5, 2,5], radius: 3}", "points for decimals"),
        ("arena: {radius: 3}", "an area needs"),
        ("outline: {landmarks: 100000}", "at most 200"),
        ("outline: {reference: north}", "one of heading, principal-axis"),
        ("fps: 1\nFPS: 2", "line 2: `fps` is set twice"),
        ("fps: [1\n", "not valid YAML"),
        ("just words", "key: value"),
        ("a: " + "[" * 50 + "]" * 50, "limit of 20 levels"),
        ("a: &a [1]\nb: [*a, *a]", "aliases"),
        ("#" * 1_100_000, "limit of 1 MB"),
        ("fps: 25".encode("utf-16"), "not UTF-8"),
        ("fps: !!python/object/apply:os.getcwd []", "`fps` must be"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_settings_get_one_line_that_names_file_and_cause(text, words, tmp_path):
    with pytest.raises(FlocktrackError, match=rf"config.yaml.*{words}") as error:
        load(tmp_path, text)
    assert "\n" not in str(error.value)


def test_overrides_win_and_paths_are_relative_to_where_they_are_written(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    config = load(tmp_path, CLEAN + "calibration: c.yaml", "flock.gap=2", "background.image=a: b #1.png", "arena=")
    assert (config.flock.gap, config.arena) == (2, None)
    assert config.calibration == str(tmp_path / "c.yaml")
    assert config.background.image == str(tmp_path / "here" / "a: b #1.png")
    assert load(tmp_path, "") == load_config() == load_config({}) == Config()
    assert load_config({"flock": {"gap": 2}, "robot": {"present": True}}).robot.present == "true"


@pytest.mark.parametrize("reader", [load_config, load_calibration])
def test_mangled_files_are_read_or_refused_but_never_crash(reader, tmp_path, request):
    folder = "config" if reader is load_config else "calibration"
    clean, rng, refused = (request.config.rootpath / folder / "example.yaml").read_text(), random.Random(0), 0
    clean = "\n".join(line.split("#")[0] for line in clean.splitlines())
    for _ in range(300):
        at = rng.randrange(len(clean))
        (tmp_path / "f.yaml").write_text(
            clean[:at] + rng.choice([*'[]{}:,-?*&!"\n\0', "null", "1e999"]) + clean[at + rng.randrange(9) :]
        )
        try:
            reader(tmp_path / "f.yaml")
        except FlocktrackError:
            refused += 1
    assert 100 < refused < 300

import os
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from flocktrack.cli import dispatch

_HIDDEN = DeprecationWarning, PendingDeprecationWarning, ResourceWarning  # from users, by Python's default filters

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does: idle threads spin


def _checked(done, code):
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == code, done.stdout + done.stderr
    return done


@pytest.fixture
def flocktrack_process(tmp_path):
    """Run the command as a process in the test's folder, and hold it to its exit code and to having no traceback.

    For commands that take signals, start processes or change the interpreter's state.
    """

    def run(*arguments, code=0):
        command = [sys.executable, "-m", "flocktrack", *map(str, arguments)]
        return _checked(subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120), code)

    return run


@pytest.fixture
def flocktrack(tmp_path, capfd):
    """The same within this process, which saves the imports. What C libraries print and warnings count as output."""

    def run(*arguments, code=0):
        capfd.readouterr()
        with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(record=True) as caught:
            patch.chdir(tmp_path)
            patch.setattr(sys, "argv", ["flocktrack", *map(str, arguments)])
            with pytest.raises(SystemExit) as ending:
                dispatch()
        (out, err), status = capfd.readouterr(), ending.value.code
        err += "".join(f"{each}\n" for each in caught if not issubclass(each.category, _HIDDEN))
        if isinstance(status, str):  # which the interpreter would print
            err, status = f"{err}{status}\n", 1
        return _checked(subprocess.CompletedProcess(arguments, status, out, err), code)

    return run


@pytest.fixture
def batch_in_process(monkeypatch):
    """A batch's jobs run on one thread here, for tests of what is done and not of where."""
    monkeypatch.setattr("flocktrack.batch.season.local_workers", _one_thread)


@contextmanager
def _one_thread(_):
    with ThreadPoolExecutor(1) as thread:
        yield thread.submit

import os
import subprocess
import sys

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does, so that both give the same last bits


@pytest.fixture
def flocktrack(tmp_path):
    """Run the real command in the test's folder, and hold it to its exit code and to having no traceback."""

    def run(*arguments, code=0):
        command = [sys.executable, "-m", "flocktrack", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == code, done.stdout + done.stderr
        return done

    return run

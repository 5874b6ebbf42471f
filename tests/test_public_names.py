from pathlib import Path

import flocktrack


def test_every_public_name_loads_and_is_typed():
    assert all(callable(getattr(flocktrack, name)) for name in set(flocktrack.__all__) - {"__version__"})
    assert Path(flocktrack.__file__).with_name("py.typed").exists()

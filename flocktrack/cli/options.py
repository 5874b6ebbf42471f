"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

EXIT_INCOMPLETE = 3  # finished, but part of the input was cut, damaged or failed

ConfigFile = Annotated[Path | None, Option("--config", "-c", metavar="FILE", help="Settings file (YAML).")]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change one setting, as in flock.gap=1.5.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace existing outputs.")]

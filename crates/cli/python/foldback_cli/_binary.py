"""Finds the binary that came with this module. The one on PATH may be another, or none."""

from importlib.metadata import files
from pathlib import Path


def binary_path() -> Path:
    """The `foldback` command of this installation."""
    recorded = [file for file in files("foldback-cli") or [] if file.name == "foldback"]
    # `pip install --target` moves it beside the package, after recording another place.
    beside = Path(__file__).parent.parent / "bin" / "foldback"
    for path in [beside, *(Path(file.locate()) for file in recorded)]:
        if path.is_file():
            return path.resolve()
    raise FileNotFoundError(
        "the foldback command is missing; install foldback-cli again"
    )

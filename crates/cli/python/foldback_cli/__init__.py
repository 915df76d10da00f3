"""Runs Foldback's proxy, which folds an agent's requests on their way to its provider."""

from ._binary import binary_path
from ._options import Options
from ._proxy import Proxy, StartError, serve

__all__ = ["Options", "Proxy", "StartError", "binary_path", "serve"]

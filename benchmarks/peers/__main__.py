"""Run one peer: `python -m peers MODULE.FUNCTION ARGUMENT...`."""

import importlib
import sys

module, function = sys.argv[1].split(".")
getattr(importlib.import_module(f"peers.{module}"), function)(*sys.argv[2:])

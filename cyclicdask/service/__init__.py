"""Submitted and scheduled runs. Their state lives in the store, and every process here can be killed."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["schedule"])

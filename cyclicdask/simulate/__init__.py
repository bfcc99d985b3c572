"""Simulators. Each returns an `xarray.Dataset` with its `series` and its ground truth."""

from cyclicdask.simulate.chains import chain, cohort
from cyclicdask.simulate.gossip import gossip

__all__ = ["chain", "cohort", "gossip"]

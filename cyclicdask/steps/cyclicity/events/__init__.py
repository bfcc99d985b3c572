"""Events in the area that a pair of channels sweeps over time."""

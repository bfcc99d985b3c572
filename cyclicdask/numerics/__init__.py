"""The few array routines that several fields share, and numba's options."""

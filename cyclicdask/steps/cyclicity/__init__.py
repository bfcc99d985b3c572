"""Cyclicity analysis: lead matrices, their spectra, and the order in which channels lead."""

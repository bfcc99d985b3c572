"""Permutation tests of a linear model."""

"""Surrogate series without lags, for tests within one scan."""

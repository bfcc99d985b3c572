"""The design of a comparison: its units, its covariates and what it adjusts for."""

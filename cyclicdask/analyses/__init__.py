"""Cohort steps. A file is named after its step's kind."""

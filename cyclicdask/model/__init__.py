"""Steps, scans and results: all that the author of a step needs."""

"""What users call. Each function imports no more than it needs."""

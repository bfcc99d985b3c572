"""The methods of embedding, on plain arrays."""

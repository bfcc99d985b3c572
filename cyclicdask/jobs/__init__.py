"""Jobs: their model, the step catalogue, presets and schemas."""

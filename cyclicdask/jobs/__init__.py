"""Jobs: their model, their planner, the catalogue of steps, and the presets."""

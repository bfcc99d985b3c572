"""Steps for EMG: force ramps and muscle synergies."""

"""Steps that embed time points or scans in a few dimensions."""

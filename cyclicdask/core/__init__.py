"""What every layer shares: scans, steps, their results and how results line up."""

"""From a lead matrix to a cyclic order, and whether subjects share one."""

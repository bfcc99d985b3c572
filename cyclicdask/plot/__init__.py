"""Figures. Each function takes a step's result and an optional `ax`, and returns the axes that it drew on."""

from cyclicdask.plot.cycles import (
    constellation,
    dominant_channels,
    largest_moduli,
    permutation_counts,
    ratio_histogram,
    spectrum,
)
from cyclicdask.plot.dynamics import area_curve, bursts, persistence_diagram
from cyclicdask.plot.groups import group_differences, leader_graph
from cyclicdask.plot.matrices import pair_matrix
from cyclicdask.plot.salience import salient_networks, salient_pairs, salient_positions
from cyclicdask.plot.scores import confusion_matrix, identification_matrix, sweep_table

__all__ = [
    "area_curve",
    "bursts",
    "confusion_matrix",
    "constellation",
    "dominant_channels",
    "group_differences",
    "identification_matrix",
    "largest_moduli",
    "leader_graph",
    "pair_matrix",
    "permutation_counts",
    "persistence_diagram",
    "ratio_histogram",
    "salient_networks",
    "salient_pairs",
    "salient_positions",
    "spectrum",
    "sweep_table",
]

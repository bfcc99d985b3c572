"""Figures. Each function takes a step's result and an optional `ax`, and returns the axes that it drew on."""

from cyclicdask.plot.complexity import complexity_by_channel, complexity_over_time
from cyclicdask.plot.coupling import mode_shares, modes_by_pair, modes_over_time
from cyclicdask.plot.cycles import (
    constellation,
    dominant_channels,
    largest_moduli,
    permutation_counts,
    ratio_histogram,
    spectrum,
)
from cyclicdask.plot.dynamics import area_curve, bursts, persistence_diagram
from cyclicdask.plot.embeddings import embedding, explained_variance, task_separability
from cyclicdask.plot.groups import group_differences
from cyclicdask.plot.leaders import leader_graph
from cyclicdask.plot.markov import emissions, hidden_states, transitions
from cyclicdask.plot.matrices import pair_matrix
from cyclicdask.plot.muscles import (
    dropped_sensors,
    force_correspondence,
    force_ramps,
    muscle_activity,
    synergy_timeline,
)
from cyclicdask.plot.salience import salient_networks, salient_pairs, salient_positions
from cyclicdask.plot.scores import confusion_matrix, identification_accuracy, identification_matrix, sweep_table

__all__ = [
    "area_curve",
    "bursts",
    "complexity_by_channel",
    "complexity_over_time",
    "confusion_matrix",
    "constellation",
    "dominant_channels",
    "dropped_sensors",
    "embedding",
    "emissions",
    "explained_variance",
    "force_correspondence",
    "force_ramps",
    "group_differences",
    "hidden_states",
    "identification_accuracy",
    "identification_matrix",
    "largest_moduli",
    "leader_graph",
    "mode_shares",
    "modes_by_pair",
    "modes_over_time",
    "muscle_activity",
    "pair_matrix",
    "permutation_counts",
    "persistence_diagram",
    "ratio_histogram",
    "salient_networks",
    "salient_pairs",
    "salient_positions",
    "spectrum",
    "sweep_table",
    "synergy_timeline",
    "task_separability",
    "transitions",
]

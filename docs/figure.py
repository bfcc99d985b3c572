"""Draw the README's figure from the simulated cohort."""

from pathlib import Path

from matplotlib.figure import Figure

import cyclicdask as cd

lead = cd.LeadMatrix()(cd.Preprocess(band=(0.008, 0.08))(cd.simulate.cohort()["series"]))
modes = cd.Spectrum()(lead)
order = cd.CyclicOrder()(modes, channels=cd.DominantChannels()(modes))
chosen = order["order"].values.tolist()

figure = Figure((9, 3.4), layout="constrained")
left, right = figure.subplots(1, 2)
cd.plot.pair_matrix(lead.sel(channel_a=chosen, channel_b=chosen), ax=left)
cd.plot.permutation_counts(order, ax=right)
figure.savefig(Path(__file__).with_name("waves.png"), dpi=100)

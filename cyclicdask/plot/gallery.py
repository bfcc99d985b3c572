"""Collect the figures of a step, and render each to the bytes of a file."""

import io
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import matplotlib
import xarray as xr
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

# Importing a module of figures declares its panels.
from cyclicdask.plot import complexity, coupling, cycles, dynamics, groups, leaders, muscles, picking  # noqa: F401
from cyclicdask.plot.default import default_panels
from cyclicdask.plot.embeddings import variance_sweep_panels
from cyclicdask.plot.panel import MAKERS, JobData, Panel
from cyclicdask.plot.picking import SCANS
from cyclicdask.plot.scores import sweep_panels

STYLE: Any = {
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "cyclicdask",
    "pdf.fonttype": 42,
    "text.usetex": False,
    "text.parse_math": True,
    "axes.titley": 1.0,  # or each drawing measures every label again, to place the title
    "axes.spines.top": False,
    "axes.spines.right": False,
}
UNDATED: dict[str, dict[str, None]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}
_STYLING = threading.Lock()  # matplotlib's settings belong to the process


def panels(result: xr.Dataset, job: JobData, swept: Sequence[str] = ()) -> list[Panel]:
    """Return the figures of a step's result, at the first setting of the `swept` dimensions."""
    result = picking.dataset(result)
    if any(result.sizes.get(dim) == 0 for dim in (*SCANS, *swept)):
        return []
    swept = [dim for dim in swept if dim in result.dims]
    first = result.isel(dict.fromkeys(swept, 0))
    found = list(MAKERS.get(result.attrs.get("kind", ""), default_panels)(first, job))
    if not swept:
        return found
    setting = f"Shown for the sweep's first setting: {picking.selection(first, *swept)}."
    at_first = [replace(panel, caption=f"{panel.caption} {setting}") for panel in found]
    return [*sweep_panels(result), *variance_sweep_panels(result, swept), *at_first]


def render(panel: Panel, format: Literal["svg", "pdf", "png"], dpi: float = 150) -> bytes:
    """Return a panel as a file's bytes, which are the same every time.

    SVG and PDF keep text as text, so `dpi` applies only to their images.
    """
    file = io.BytesIO()
    with _STYLING, matplotlib.rc_context(STYLE):
        layout = ConstrainedLayoutEngine()
        figure = Figure(figsize=panel.size, dpi=dpi, layout=layout)
        FigureCanvasAgg(figure)
        panel.draw(figure)
        layout.execute(figure)
        figure.set_layout_engine(None)  # with one, savefig draws the figure twice
        figure.savefig(file, format=format, dpi=dpi, metadata=UNDATED[format])
    return file.getvalue()

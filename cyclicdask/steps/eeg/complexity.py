"""Algorithmic complexity by the block decomposition method, as pybdm has it."""

from dataclasses import replace
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field, model_validator

from cyclicdask.errors import JobError, ScanError, UsageError
from cyclicdask.model.kept_rows import extent_of_rows
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import Output
from cyclicdask.model.result import Result
from cyclicdask.model.step import Context, ScanStep
from cyclicdask.model.validation import Off, Positive
from cyclicdask.numerics.grouped import mean_of_known
from cyclicdask.numerics.missing import stretches, usable
from cyclicdask.numerics.sides import breaks_within, find_sides
from cyclicdask.steps.cleaning.durations import rows_for, settled_duration, shortened
from cyclicdask.steps.cleaning.sliding import SlidingWindows, require_samples, slowed
from cyclicdask.steps.eeg.block_decomposition import bdm, blocks, quantile_symbols
from cyclicdask.steps.eeg.ctm_tables import BLOCK, ctm_table, table_path

VALUES_AT_ONCE = 2**17


class Complexity(ScanStep):
    """Estimate each channel's algorithmic complexity by the block decomposition method (BDM).

    A window, or the whole scan, is turned into symbols by its own thresholds. These are cut into blocks of 12, none of
    which spans a gap. The result is `Σ CTM(block) + log2(its count)` over the distinct blocks, where CTM is
    a block's tabulated complexity by the coding theorem method.

    If the recording has breaks, each side has its own thresholds and blocks, and a window that spans one gives NaN.

    The value grows with the length and then saturates, so compare equal, short windows. This needs the extra `bdm`.
    """

    kind = "complexity"
    at_breaks = ()
    outputs: ClassVar = {
        "bdm": Output(("{clock}", "channel"), "Block decomposition complexity", units="bit", per_rate=True),
        "normalized": Output(("{clock}", "channel"), "From 0 for the simplest such string to 1 for the most complex"),
        "mean_bdm": Output(("channel",), "Mean over the windows", units="bit", only_with="window", per_rate=True),
    }

    window: Annotated[Positive | None, Off] = Field(
        None, description="The seconds in a sliding window, whose time is its middle. Default: the whole scan."
    )
    step: Annotated[Positive | None, Off] = Field(None, description="The seconds between windows. Default: the window.")
    binarize: Literal["median", "mean", "difference"] = Field(
        "median", description="A sample is 1 if it is over the median, the mean, or the sample before it."
    )
    symbols: Literal[2, 4, 5, 6, 9] = Field(
        2, description="The size of the alphabet. With more than 2, the symbols are bins between quantiles."
    )
    partition: Literal["ignore", "recursive", "correlated"] = Field(
        "ignore",
        description="How a string is cut into blocks. `ignore` drops the remainder, `recursive` keeps it as a shorter "
        "block, and `correlated` lets blocks overlap.",
    )
    shift: int = Field(1, ge=1, le=BLOCK, description="The samples between the blocks of the `correlated` partition.")
    duration: Annotated[Positive | Literal["shortest"] | None, Off] = Field(
        None,
        description="Use at most this many seconds of kept samples, or as many as the `shortest` selected scan has.",
    )
    min_kept: float = Field(1.0, gt=0, le=1, description="A window with a smaller share of kept samples gives NaN.")

    @model_validator(mode="after")
    def _compatible(self) -> Self:
        if self.symbols > 2 and self.binarize != "median":
            raise ValueError(f"binarize = {self.binarize!r} gives two symbols. Leave out either it or symbols.")
        if self.step and not self.window and "window" not in self.sweep:
            raise ValueError("step is the time between windows. Give a window too.")
        return self

    @property
    def clock(self) -> str | None:
        """The dimension of the windows, if there are any."""
        return "time" if self.window else None

    def seconds(self, samples: int, channels: int) -> float:
        overlap = self.window / self.step if self.window and self.step else 1
        return 1e-4 + 6e-9 * samples * channels * overlap

    def plan(self, outline: Outline) -> Self:
        try:
            table_path(self.symbols)
        except UsageError as error:
            raise JobError((), str(error)) from None
        if self.window:
            require_samples(outline, "window", self.window, BLOCK - 0.5 + (self.binarize == "difference"))
            require_samples(outline, "step", self.step or self.window, 1 - 1e-6)
        if self.duration:
            return self.model_copy(update={"duration": settled_duration(self.duration, outline)})
        return self

    def declared(self) -> dict[str, Output]:
        """Declare whole windows independent of the duration, since they are all of one length."""
        outputs = super().declared()
        if self.window and self.min_kept == 1:
            return {name: replace(output, duration="independent") for name, output in outputs.items()}
        return outputs

    def reshape(self, outline: Outline) -> Outline:
        if isinstance(self.duration, float):
            outline = shortened(outline, self.duration)
        return slowed(outline, self.step or self.window) if self.window else outline

    def compute(self, data: Result, context: Context) -> Result:
        x = usable(data["series"], data.breaks)
        stop = None
        if isinstance(self.duration, float) and data.rate:
            stop = rows_for(x.kept, round(self.duration * data.rate))
        values = x.values[:stop]
        kept = x.kept[:stop]
        breaks = breaks_within(x.breaks, 0, len(kept))
        extent = extent_of_rows(kept, data.rate, breaks)
        if not self.window:
            found = self._measure([(values[side].T, kept[side]) for side in find_sides(kept, breaks)])
            if np.isnan(found[0, 0]):
                raise ScanError(f"none of its unbroken stretches of samples fills a block of {BLOCK}. Give it more.")
            return data.derive(bdm=x.channels(found[0]), normalized=x.channels(found[1]), **extent)
        assert data.rate
        step = self.step or self.window
        sliding = SlidingWindows.over(kept, data.start + x.first, data.rate, self.window, step, self.min_kept, breaks)
        found = x.channels(self._windows(values, kept, sliding))
        outputs = {"bdm": found[0], "normalized": found[1], "mean_bdm": mean_of_known(found[0])}
        return sliding.series(outputs | extent, {"channel": data.channels})

    def _windows(self, x: np.ndarray, kept: np.ndarray, sliding: SlidingWindows) -> np.ndarray:
        """Measure every window. Those without a gap have the same blocks, and are measured together."""
        found = np.full((2, len(sliding.firsts), x.shape[1]), np.nan)
        windows, masks = (sliding_window_view(array, sliding.length, axis=0) for array in (x, kept))
        whole = masks[sliding.firsts].all(axis=1) & sliding.valid
        size = max(1, VALUES_AT_ONCE // windows[0].size)
        places = np.flatnonzero(whole)
        batches = [places[first : first + size] for first in range(0, len(places), size)]
        for batch in (*batches, *np.flatnonzero(sliding.valid & ~whole)[:, None]):
            firsts = sliding.firsts[batch]
            rows = windows[firsts].reshape(-1, sliding.length)
            found[:, batch] = self._measure([(rows, masks[firsts[0]])]).reshape(2, len(batch), -1)
        return found

    def _measure(self, sides: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        """Return the complexity of each row and its normalised value. A side is (row, time) values and kept times."""
        if self.binarize == "difference":
            with np.errstate(invalid="ignore"):
                sides = [(np.diff(rows, axis=1), kept[1:] & kept[:-1]) for rows, kept in sides]
        sizes = np.concatenate([np.diff(stretches(kept)).ravel() for _, kept in sides])
        if sizes.max(initial=0) < BLOCK:
            return np.full((2, len(sides[0][0])), np.nan)
        shift = self.shift if self.partition == "correlated" else BLOCK
        starts, lengths = blocks(sizes, shift, self.partition == "recursive")
        strings = np.hstack([self._strings(rows, kept) for rows, kept in sides if kept.any()])
        table = ctm_table(self.symbols)
        found = bdm(strings, starts, lengths, table)
        least, most = table.bounds(lengths)
        return np.array([found, (found - least) / (most - least)])

    def _strings(self, rows: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """Turn the kept samples of each row into symbols."""
        rows = np.ascontiguousarray(rows if kept.all() else rows[:, kept])
        if self.binarize == "median":
            return quantile_symbols(rows, self.symbols)
        threshold = rows.mean(axis=1, keepdims=True) if self.binarize == "mean" else 0
        return (rows > threshold).view(np.uint8)

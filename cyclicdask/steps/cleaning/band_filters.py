"""A pass band and notches, with the padding that suits what is measured afterwards."""

from collections.abc import Iterable

import numpy as np

from cyclicdask.numerics.filter_design import band_sections, notch_section
from cyclicdask.numerics.filtering import filter_both_ways
from cyclicdask.steps.cleaning.envelopes import filter_mirrored, remove_hum


def filter_bands(
    x: np.ndarray,
    rate: float,
    family: str,
    order: int,
    band: tuple[float | None, float | None] | None,
    notches: Iterable[float],
    for_envelope: bool,
) -> None:
    """Filter in place. Before an envelope the notches come first, as mirroring would break the phase of the hum."""
    if for_envelope:
        for frequency in notches:
            remove_hum(x, frequency, rate)
        if band:
            filter_mirrored(band_sections(family, order, *band, rate), x, rate / min(filter(None, band)))
        return
    if band:
        filter_both_ways(band_sections(family, order, *band, rate), x)
    for frequency in notches:
        filter_both_ways(notch_section(frequency, rate), x)

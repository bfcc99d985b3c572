"""Frequency bands, and the numbering of the coupling modes within and between them."""

from collections.abc import Sequence

Band = tuple[float, float]
BANDS: tuple[Band, ...] = ((1.0, 4.0), (4.0, 8.0), (8.0, 10.0), (10.0, 13.0), (13.0, 20.0), (20.0, 30.0), (30.0, 45.0))


def band_pairs(bands: Sequence[Band], cross: bool = True) -> list[tuple[int, int]]:
    """List the slow and the fast band of each mode, from mode 1.

    Each band is first paired with itself. With `cross`, it is then paired with each band that lies wholly above it.
    """
    indices = range(len(bands))
    across = [(i, j) for i in indices for j in indices if cross and bands[i][1] <= bands[j][0]]
    return [(i, i) for i in indices] + across


def mode_names(bands: Sequence[Band], cross: bool = True) -> tuple[str, ...]:
    """Name the modes in order: `none`, those within a band such as `4-8`, and those across such as `4-8:30-45`."""
    names = [f"{low:g}-{high:g}" for low, high in bands]
    return "none", *(names[i] if i == j else f"{names[i]}:{names[j]}" for i, j in band_pairs(bands, cross))

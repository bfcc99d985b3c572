"""The Dask chunks in which a user asks to read an array."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from cyclicdask.errors import UsageError

if TYPE_CHECKING:
    import xarray as xr

Chunks = int | str | Mapping[str, int | str | tuple[int, ...] | None] | None


def chosen_chunks(usual: "xr.Variable", chunks: Chunks) -> dict[Any, tuple[int, ...]]:
    """Give the lengths of the chunks along each dimension, as xarray understands `chunks`.

    `usual` is the lazy array in its default chunks, which a dimension keeps unless `chunks` has a length for it.
    """
    wanted = chunks if isinstance(chunks, Mapping) else dict.fromkeys(usual.dims, chunks)
    own = {dim: length for dim, length in wanted.items() if dim in usual.dims}
    if usual.dtype.kind in "OT":  # Dask cannot work out "auto" for text, whose size it does not know
        usual = usual.astype(float)
    refusal = UsageError(
        f'chunks={chunks!r} does not fit an array of the sizes {dict(usual.sizes)}. Give a length, -1 or "auto", '
        "or a dict of those by dimension."
    )
    if any(isinstance(length, int | float) and length < 1 and length != -1 for length in own.values()):
        raise refusal
    try:
        return dict(usual.chunk(own).chunksizes)
    except (TypeError, ValueError):
        raise refusal from None

"""Cyclicity analysis of fMRI, EEG/MEG and EMG cohorts on Dask, Zarr and xarray.

Names load on first use, from the list in `__init__.pyi`, so that nothing pays for another's imports.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

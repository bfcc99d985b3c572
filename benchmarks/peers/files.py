"""The peers of ingest, which only read, and of export."""

from pathlib import Path


def _read_table(path):
    import pandas as pd

    return pd.read_csv(path, sep="\t").to_numpy().shape


def read_text(folder):
    return [_read_table(path) for path in sorted(Path(folder).iterdir())]


def read_text_in_parallel(folder):
    from joblib import Parallel, delayed

    return Parallel(n_jobs=-1, batch_size=20)(delayed(_read_table)(path) for path in sorted(Path(folder).iterdir()))


def read_images(folder, atlas):
    from joblib import Parallel, delayed
    from nilearn.maskers import NiftiLabelsMasker

    masker = NiftiLabelsMasker(atlas, standardize=None, reports=False).fit()
    parallel = Parallel(n_jobs=-1, prefer="threads")
    return parallel(delayed(masker.transform)(path) for path in sorted(Path(folder).iterdir()))


def write_table(results, path):
    import xarray as xr

    matrix = xr.open_zarr(results, group="lead_matrix", chunks=None)["matrix"]
    labels = (*matrix.dims, "subject", "session")
    matrix = matrix.drop_vars([name for name in matrix.coords if name not in labels])
    matrix.to_dataframe().to_csv(path, sep="\t", na_rep="n/a")

"""A plain xarray, pandas and matplotlib script for the report and each export of `cortical-waves`.

python -m peers.reports FORMAT SNAPSHOT OUTPUT STEP...
"""

import base64
import io
import sys
from pathlib import Path

import numpy as np
import xarray as xr


def tsv(results, folder):
    for step, result in results.items():
        (folder / step).mkdir(exist_ok=True)
        for name, variable in result.data_vars.items():
            others = [own for own in variable.coords if own not in (*variable.dims, "subject", "session")]
            table = variable.drop_vars(others).expand_dims([] if variable.dims else "row").to_dataframe()
            table.to_csv(folder / step / f"{name}.tsv", sep="\t", na_rep="n/a")


def bids(results, folder):
    import pandas as pd

    for step, result in results.items():
        for name, variable in result.data_vars.items():
            if variable.dims == ("scan", "channel_a", "channel_b"):
                names = variable.indexes["channel_a"]
                for subject, matrix in zip(variable["subject"].values, variable.values, strict=True):
                    (folder / f"sub-{subject}").mkdir(exist_ok=True)
                    path = folder / f"sub-{subject}" / f"sub-{subject}_desc-{step}{name}_relmat.tsv"
                    pd.DataFrame(matrix, names, names).to_csv(path, sep="\t", na_rep="n/a")


def netcdf(results, folder):
    for step, result in results.items():
        result = result.load().drop_encoding()
        texts = {name: own.astype(object) for name, own in result.variables.items() if own.dtype.kind == "T"}
        result.assign(texts).to_netcdf(folder / f"{step}.nc", engine="netcdf4", auto_complex=True)


def mat(results, folder):
    from scipy.io import savemat

    for step, result in results.items():
        arrays = {name: own.values for name, own in result.load().variables.items()}
        texts = {name: own.astype(object) for name, own in arrays.items() if own.dtype.kind == "T"}
        savemat(folder / f"{step}.mat", arrays | texts)


def _matrix(ax, matrix, **options):
    ax.figure.colorbar(ax.imshow(matrix, interpolation="nearest", **options), label=matrix.name)
    ax.set_yticks(range(len(matrix)), matrix[matrix.dims[0]].values, fontsize=6)
    if matrix.dims[1] == "channel_b":
        ax.set_xticks(range(len(matrix)), matrix["channel_b"].values, fontsize=6, rotation=90)
    ax.set(ylabel=matrix.dims[0], xlabel=matrix.dims[1])


def _directed(ax, matrix):
    order = np.argsort(np.angle(np.linalg.eigh(1j * matrix.fillna(0).values)[1][:, -1]))
    _matrix(ax, matrix[order, order], cmap="RdBu_r")


def _spectrum(ax, eigenvalues):
    from matplotlib.collections import LineCollection

    lines = np.stack(np.broadcast_arrays(eigenvalues["mode"].values, eigenvalues.values), axis=-1)
    ax.add_collection(LineCollection(lines, colors="grey", alpha=0.2, label="Scans", rasterized=len(lines) > 200))
    ax.plot(eigenvalues.median("scan"), "o-", label="Median")
    ax.set(xlabel="Mode", ylabel="Modulus")
    ax.legend()


def _histogram(ax, values):
    ax.hist(values, 30)
    ax.set(xlabel=values.name, ylabel="Scans")


def _ratios(ax, ratios):
    _histogram(ax, ratios)
    ax.axvline(ratios.median(), color="black", label="Median")
    ax.legend()


def _constellation(ax, vector):
    points = vector.dropna("channel").to_series()
    ax.scatter(points.values.real, points.values.imag)
    for number, name in enumerate(points.abs().nlargest(15).index, 1):
        ax.annotate(str(number), (points[name].real, points[name].imag), fontsize=7)
        ax.plot([], [], " ", label=f"{number} {name}")
    ax.set(aspect="equal", xlabel="Real part", ylabel="Imaginary part")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8)


def _shares(ax, shares):
    top = shares.to_series().nlargest(30)
    ax.barh(top.index, top.values)
    ax.axvline(shares.mean(), color="black", label="Mean")
    ax.set(xlabel="Share of scans", ylabel="Channel")
    ax.legend()


def _bursts(ax, bursts):
    ax.plot(bursts["time"], bursts, drawstyle="steps-post")
    ax.set(xlabel="Time (s)", ylabel="Pairs in an event")


def _panels(step, result):
    """The size, the function and the data of each figure, as in cyclicdask's report."""
    side = 4.4 + 0.048 * min(result.sizes.get("channel", result.sizes.get("channel_a", 0)), 80)
    if step == "clean":
        yield from (((6, 4), _histogram, result[name]) for name in ("kept_samples", "live_channels"))
    elif step == "lead":
        yield (side + 1.1, side), _directed, result["matrix"].mean("scan")
    elif step == "modes":
        yield (5.5, 3.8), _spectrum, result["eigenvalue"]
        yield (6.3, 3.8), _ratios, result["ratio"]
        yield (7, 4.8), _constellation, result["vector"].isel(scan=0, mode=0)
    elif step == "dominant":
        yield (6.5, 6.3), _shares, result["share"]
    elif step == "order":
        yield (side + 1.1, side), _matrix, result["counts"]
        yield (7, 4.8), _constellation, result["template"]
    elif step == "areas":
        share = result["directed_fraction"].mean("scan")
        yield (side + 1.1, side), _directed, share - share.values.T
        yield (7.5, 3.4), _bursts, result["bursts"].isel(scan=0)


def _figures(results, format, dpi):
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "pdf.fonttype": 42})  # text stays editable
    for step, result in results.items():
        for size, draw, data in _panels(step, result):
            figure, file = Figure(size, layout="constrained"), io.BytesIO()
            draw(figure.subplots(subplot_kw={"title": f"{step}: {data.name}"}), data)
            figure.savefig(file, format=format, dpi=dpi)
            yield file.getvalue()


def html(results, folder):
    parts = [results["lead"].drop_dims(["channel_a", "channel_b"]).to_dataframe().describe().to_html()]
    for result in results.values():
        if small := [name for name, own in result.data_vars.items() if own.dims == ("scan",)]:
            parts.append(result[small].reset_coords(drop=True).to_dataframe().describe().to_html())
    for image in _figures(results, "png", 130):
        parts.append(f'<img src="data:image/png;base64,{base64.b64encode(image).decode()}">')
    (folder / "report.html").write_text("\n".join(parts))


def write(format, snapshot, folder, *steps):
    """Without Dask, which is the faster way while the results fit in memory."""
    results = {step: xr.open_zarr(snapshot, group=step, chunks=None, decode_timedelta=False) for step in steps}
    (folder := Path(folder)).mkdir(exist_ok=True)
    if format in ("svg", "pdf", "png"):
        for number, content in enumerate(_figures(results, format, 300)):
            (folder / f"{number}.{format}").write_bytes(content)
    else:
        {"html": html, "tsv": tsv, "bids": bids, "netcdf": netcdf, "mat": mat}[format](results, folder)


if __name__ == "__main__":
    write(*sys.argv[1:])

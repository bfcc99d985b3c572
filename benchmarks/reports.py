"""The report of a large cohort against its budget, and tidy tables against pandas."""

from harness import CYCLICDASK, call, process, row
from main_job import cohort

import cyclicdask as cd


def run(folder):
    cohort(folder, 3448, 1200, 68, 0.72)
    store, page = folder / "store", folder / "page.html"
    cd.run(store, "cortical-waves")
    seconds, peak = process([*CYCLICDASK, "report", store, "cortical-waves", "-o", page], repeats=2)
    row(f"Report, 3,448 scans of 68 ({page.stat().st_size / 1e6:.1f} MB; {peak:.2f} GB)", seconds, "its budget", 15)

    labels = [scan["subject"] for scan in cd.info(store)["scans"][:300]]
    cd.run(store, cd.Job(name="some", steps={"lead": cd.LeadMatrix()}, select={"subject": labels}))

    def with_pandas():
        matrix = cd.open_results(store, "some")["lead"]["matrix"].drop_vars("rate")
        matrix.to_dataframe().to_csv(folder / "peer.tsv", sep="\t")

    row(
        "TSV export, 300 matrices of 68",
        call(lambda: cd.export(store, "some", folder / "out")),
        "pandas",
        call(with_pandas),
    )

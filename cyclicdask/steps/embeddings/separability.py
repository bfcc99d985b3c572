"""Tell two tasks apart in a nonlinear embedding and in principal components (Abraham 2022, section 5.6.1)."""

import functools
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field

from cyclicdask.errors import JobError, ScanError, UsageError, listing
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import Output
from cyclicdask.model.result import Result
from cyclicdask.model.stack import Cohort, Stack
from cyclicdask.model.step import CohortStep, Context
from cyclicdask.model.table import ScanTable
from cyclicdask.model.validation import ChannelName, Off
from cyclicdask.steps.embeddings.embedder import Embedder
from cyclicdask.steps.embeddings.methods.embedded import Settings
from cyclicdask.steps.embeddings.methods.embeddings import embed
from cyclicdask.steps.embeddings.pooling import pooled

EMBEDDINGS = ("nonlinear", "pca")
RAMPS_A_POOL = 10
"""Estimates assume that a subject has this many rows."""
MODELS = ("linear_svm", "quadratic_svm")
Pool = tuple[Stack, np.ndarray, np.ndarray]
"""Ramps that are embedded together, the task of each, and the unit (ramp or subject) that is held out whole."""


class Separability(Embedder, CohortStep):
    """Test how well linear and quadratic SVMs tell two tasks apart, in a nonlinear embedding and in PCA.

    Each subject's ramps, or other segments or scans, are pooled. Whole ramps are held out: the embedding, its
    scaling and the SVM are fitted on the others, and the held-out points are then placed in it. If no subject has
    both tasks, all are pooled and whole subjects are held out.

    It returns the balanced accuracy of each SVM in each embedding, for each subject and on average, and how often
    the nonlinear embedding did better.
    """

    kind = "separability"
    version = 6
    outputs: ClassVar = {
        "accuracy": Output(("embedding", "model"), "Balanced accuracy on held-out time points; chance is 0.5"),
        "pool_accuracy": Output(("pool", "embedding", "model"), "Balanced accuracy for each subject"),
        "nonlinear_wins": Output(
            (), "Share of subjects and models in which the nonlinear embedding beats PCA; a tie counts half"
        ),
        "pools": Output((), "Subjects that were tested, or 1 if all were pooled", "int"),
    }

    target: str = Field("task", description="The column that names the tasks.")
    levels: Annotated[tuple[ChannelName, ChannelName] | None, Off] = Field(
        None, description="The two tasks to compare, if the column has more than two."
    )
    folds: int = Field(5, ge=2, description="The number of folds. It is limited to the ramps of the rarer task.")
    samples: int = Field(
        1000, ge=20, le=20_000, description="The time points to use from a pool, drawn evenly from its ramps."
    )

    def columns(self) -> list[str]:
        return ["subject", self.target]

    def _tasks(self, table: ScanTable) -> np.ndarray:
        """Return each row's task as 0 or 1, or -1 if it is neither."""
        table.require(self.target, "target")
        levels, codes = table.levels(self.target)
        names = [str(level) for level in levels]
        chosen = self.levels or names
        if len(set(chosen)) != 2 or not set(chosen) <= set(names):
            text = f"needs two values of {self.target!r}, which has {listing(names)}. Name two, or another target."
            raise JobError("levels", text)
        return np.select([codes == names.index(name) for name in chosen], [0, 1], -1)

    def plan(self, outline: Outline) -> Self:
        if self.target not in outline.pending:
            self._tasks(outline.table)
        return self

    def seconds(self, scans: int, values: int) -> float:
        return scans / RAMPS_A_POOL * self.folds * (self.seconds_to_embed(self.samples) + 1e-7 * self.samples**2)

    def memory(self, scans: int, values: int) -> int:
        return 16 * RAMPS_A_POOL * values + 40 * self.samples**2

    def compute(self, cohort: Cohort, context: Context) -> Result:
        task = self._tasks(cohort.table)
        names, subject = cohort.table.levels("subject")
        by_subject = {str(name): np.flatnonzero((subject == i) & (task >= 0)) for i, name in enumerate(names)}
        within = {name: rows for name, rows in by_subject.items() if len(set(task[rows])) == 2}
        unit = np.arange(len(task)) if within else subject
        pools = within or {"all": np.flatnonzero(task >= 0)}
        items = [(cohort.data.take(rows), task[rows], unit[rows]) for rows in pools.values()]
        outcomes = dict(zip(pools, context.map(functools.partial(_test_pool, self), items), strict=True))
        tested = {name: scores for name, scores in outcomes.items() if not isinstance(scores, str)}
        if not tested:
            raise UsageError(f"no subject can be tested: {next(iter(outcomes.values()))}")
        accuracy = np.array(list(tested.values()))
        values = {
            "accuracy": accuracy.mean(axis=0),
            "pool_accuracy": accuracy,
            "nonlinear_wins": np.mean(1 + np.sign((accuracy[:, 0] - accuracy[:, 1]).round(12))) / 2,
            "pools": len(tested),
        }
        return Result(values, {"pool": tuple(tested), "embedding": EMBEDDINGS, "model": MODELS})

    def finding(self, result: Result) -> str | None:
        nonlinear, pca = (" and ".join(f"{value:.3f}" for value in row) for row in result["accuracy"])
        scores = f"{nonlinear} on {self.method}, and {pca} on pca"
        return f"linear and quadratic SVMs score {scores}; not tested against chance"


def _predict(settings: Settings, train: np.ndarray, task: np.ndarray, test: np.ndarray) -> list[np.ndarray]:
    """Fit an embedding and both SVMs on the training points, and return each SVM's predictions for the test points."""
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    fit = embed(train, settings, score=False)
    scaler = StandardScaler()
    known = scaler.fit_transform(fit.coordinates)
    new = scaler.transform(fit.extend(test))
    models = (SVC(kernel="poly", degree=degree, gamma="auto", coef0=1, class_weight="balanced") for degree in (1, 2))
    return [model.fit(known, task).predict(new) for model in models]


def _folds(task: np.ndarray, unit: np.ndarray, most: int) -> np.ndarray:
    """Return each point's fold. The units of each task are dealt out in turn, so that every fold has both tasks."""
    ranks = [np.unique(unit[task == level], return_inverse=True)[1] for level in (0, 1)]
    count = min(most, *(rank.max(initial=0) + 1 for rank in ranks))
    if count < 2:
        raise ScanError("each task needs two ramps of one subject, or else two subjects, so that one can be held out.")
    fold = np.empty(len(task), int)
    for level, rank in enumerate(ranks):
        fold[task == level] = rank % count
    return fold


def _test_pool(step: Separability, pool: Pool) -> np.ndarray | str:
    """Cross-validate one pool. Return its accuracies as (embedding, model), or the reason why there are none."""
    stack, task, unit = pool
    try:
        x, kept = pooled(stack, max(step.samples // len(stack), 1))
        counts = kept.sum(axis=1)
        task = np.repeat(task, counts)
        fold = _folds(task, np.repeat(unit, counts), step.folds)
        # Fewer neighbours than a ramp has points would leave each ramp a graph of its own.
        nonlinear = step.settings()._replace(neighbors=step.neighbors or max(int(counts.max()), step.components, 15))
        predicted = np.empty((len(EMBEDDINGS), len(MODELS), len(x)), int)
        for number in np.unique(fold):
            held = fold == number
            for by_model, settings in zip(predicted, (nonlinear, nonlinear._replace(method="pca")), strict=True):
                by_model[:, held] = _predict(settings, x[~held], task[~held], x[held])
    except ScanError as error:
        return str(error)
    return np.mean([(predicted[..., task == level] == level).mean(axis=-1) for level in (0, 1)], axis=0)

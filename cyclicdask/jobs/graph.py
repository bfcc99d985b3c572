"""Wiring a job's steps together, and expanding sweeps into nodes."""

import graphlib
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass

from cyclicdask.errors import JobError, listing, suggestion
from cyclicdask.labels.sweeps import sweep_labels
from cyclicdask.model.output import SERIES, Output
from cyclicdask.model.step import CohortStep, ScanStep, SegmentStep, Step
from cyclicdask.steps.groups.design.feature_step import FeatureStep

MOST_NODES = 2000
Swept = tuple[str, str]
"""A step's name, and one of its swept parameters."""


@dataclass(frozen=True, slots=True)
class Link:
    """An input. No node means the stored series. `names` gives its variable for each one that the step reads."""

    node: "Node | None"
    names: Mapping[str, str]
    label: str


@dataclass(eq=False, slots=True)
class Node:
    name: str
    step: Step
    setting: dict[Swept, int]  # an index into each sweep that it depends on
    inputs: list[Link]
    borrowed: dict[str, "Node"]
    outputs: dict[str, Output]  # those that are stored
    cut_by: "Node | None" = None  # the step that made its segments

    @property
    def per_scan(self) -> bool:
        return not isinstance(self.step, CohortStep)

    @property
    def owner(self) -> str:
        """The job's step of which it is, or is a part."""
        return self.name.partition(":")[0]

    def segment_labels(self) -> list[str]:
        """The variables that describe its segments, if it has any."""
        cutter = self.cut_by and self.cut_by.step
        return cutter.segment_labels() if isinstance(cutter, SegmentStep) else []

    def needs(self) -> list["Node"]:
        return [link.node for link in self.inputs if link.node] + list(self.borrowed.values())


def _problem(name: str, key: str, text: str) -> JobError:
    return JobError(("steps", name.partition(":")[0], key), text)


def _references(name: str, step: Step, steps: Mapping[str, Step]) -> list[str]:
    named = [("input", source.partition(".")[0]) for source in step.sources() if source is not None]
    for parameter in step.borrows:
        values = step.sweep.get(parameter, [getattr(step, parameter)])
        named += [(parameter, value) for value in values if isinstance(value, str)]
    for key, other in named:
        if other not in steps:
            hint = suggestion(other, (known for known in steps if known != name))
            raise _problem(name, key, f"there is no step {other!r}. {hint}")
    return [other for _, other in named]


def _link(name: str, step: Step, source: str | None, node: Node | None) -> Link:
    if node is None:
        names = step.takes.match(SERIES.variables)
        if names is None:
            raise _problem(name, "input", f"is required: {step.kind} takes {step.takes.description}.")
        if isinstance(step, CohortStep) and names:
            raise _problem(name, "input", f"is required: {step.kind} reads another step, such as preprocess.")
        return Link(None, names, "")
    assert source is not None
    if not step.takes.variables:
        raise _problem(name, "input", f"{step.kind} reads only the scan table. Leave `input` out.")
    if not node.per_scan:
        hint = f" To use its choice, write {next(iter(step.borrows))} = {node.name!r}." if step.borrows else ""
        raise _problem(name, "input", f"{node.name!r} has one result for the cohort. Name a per-scan step.{hint}")
    offered = {key: output.dims for key, output in node.step.declared().items() if output.kind != "text"}
    wanted = source.partition(".")[2] or None
    if wanted and wanted not in offered:
        raise _problem(name, "input", f"{node.name!r} has no variable {wanted!r}. {suggestion(wanted, offered)}")
    names = step.takes.match(offered, wanted)
    if names is None:
        has = listing(f"{key} ({', '.join(dims)})" for key, dims in offered.items() if dims and wanted in (None, key))
        text = f"{step.kind} takes {step.takes.description}, but {source!r} gives {has}. Name another step."
        raise _problem(name, "input", text)
    return Link(node, names, source)


def _node(name: str, step: Step, setting: dict[Swept, int], built: Mapping[str, list[Node]]) -> Node:
    def matching(other: str) -> list[Node]:
        return [node for node in built[other] if all(setting.get(key, i) == i for key, i in node.setting.items())]

    inputs = [
        _link(name, step, named, node)
        for named in step.sources()
        for node in ([None] if named is None else matching(named.partition(".")[0]))
    ]
    if isinstance(step, FeatureStep) and (link := inputs[0]).node:
        variable = link.node.step.declared()[link.names["values"]]
        step = step.reading(variable)
        if step.refits and variable.fitted:
            inputs = [_link(name, step, link.node.step.input, link.node.inputs[0].node)]
    borrowed = {}
    for parameter, borrow in step.borrows.items():
        if isinstance(other := getattr(step, parameter), str):
            borrowed[parameter] = lender = matching(other)[0]
            if lender.per_scan or borrow.variable not in lender.outputs:
                raise _problem(name, parameter, f"{other!r} gives no {borrow.variable!r}. Name a step that does.")
    cuts = {link.node.cut_by.name if link.node and link.node.cut_by else None for link in inputs}
    if len(cuts) > 1:
        raise _problem(name, "input", "the inputs are not cut into the same segments. Give them one source.")
    source = inputs[0].node
    cut_by = source and source.cut_by
    outputs = step.declared()
    if isinstance(step, ScanStep):
        if source and cut_by and isinstance(cut_by.step, SegmentStep) and cut_by.step.by_events:
            step = step.on_blocks(source.outputs[next(iter(inputs[0].names.values()))].duration)
        outputs = step.declared() | step.coordinates()
    node = Node(name, step, setting, inputs, borrowed, outputs, cut_by)
    if isinstance(step, SegmentStep):
        if node.cut_by:
            raise _problem(name, "input", f"is already cut into segments by {node.cut_by.name!r}. Cut only once.")
        node.cut_by = node
    return node


def _variants(name: str, step: Step) -> dict[tuple[int, ...], Step]:
    variants = {}
    for indices in itertools.product(*(range(len(values)) for values in step.sweep.values())):
        changes = {key: values[i] for (key, values), i in zip(step.sweep.items(), indices, strict=True)}
        try:
            variants[indices] = step.vary(**changes) if changes else step
        except JobError as error:
            raise error.under("steps", name, "sweep") from None
    for key, values in step.sweep.items():
        if len(set(sweep_labels(values))) < len(values):
            raise JobError(("steps", name, "sweep", key), "lists a value twice. Remove one.")
    dims: dict[str, tuple[str, ...]] = {}
    for variant in variants.values():
        if any(dims.setdefault(key, output.dims) != output.dims for key, output in variant.declared().items()):
            raise _problem(name, "sweep", "changes the dimensions of the results. Write one step for each value.")
    return variants


def expand(steps: Mapping[str, Step]) -> list[Node]:
    for name, step in steps.items():
        _references(name, step, steps)
    steps = {part: step for name, whole in steps.items() for part, step in whole.expansion(name).items()}
    references = {name: _references(name, step, steps) for name, step in steps.items()}
    try:
        order = list(graphlib.TopologicalSorter(references).static_order())
    except graphlib.CycleError as error:
        loop = error.args[1]
        raise _problem(loop[0], "input", f"the steps read one another in a loop: {' → '.join(loop)}.") from None
    built: dict[str, list[Node]] = {}
    for name in order:
        step = steps[name]
        swept = dict.fromkeys(key for other in references[name] for key in built[other][0].setting)
        if isinstance(step, CohortStep) and (parameter := step.compares()):
            compared = [key for key in swept if parameter in (key[1], "_".join(key))]
            if len(compared) != 1 or not all(compared[0] in built[other][0].setting for other in references[name]):
                hint = suggestion(parameter, ["_".join(key) for key in swept])
                raise JobError(
                    ("steps", name), f"{parameter!r} is not one parameter that is swept in every input. {hint}"
                )
            del swept[compared[0]]
        own = [(name, key) for key in step.sweep]
        sizes = [len(steps[owner].sweep[key]) for owner, key in [*swept, *own]]
        if math.prod(sizes) > MOST_NODES:
            text = f"has {math.prod(sizes):,} settings, and the limit is {MOST_NODES:,}. Sweep fewer values."
            raise JobError(("steps", name), text)
        variants = _variants(name, step)
        built[name] = [
            _node(name, variants[indices[len(swept) :]], dict(zip([*swept, *own], indices, strict=True)), built)
            for indices in itertools.product(*map(range, sizes))
        ]
    nodes = [node for name in order for node in built[name]]
    _drop_intermediates(nodes)
    return nodes


def _drop_intermediates(nodes: list[Node]) -> None:
    """A series that per-scan steps read is made again when needed, unless it is kept or a cohort step reads it."""
    readers: dict[Node | None, list[Node]] = {}
    for node in nodes:
        for link in node.inputs:
            readers.setdefault(link.node, []).append(node)
    for node in nodes:
        if node in readers and not node.step.keep and all(reader.per_scan for reader in readers[node]):
            node.outputs = {name: output for name, output in node.outputs.items() if not output.bulky}


def sweep_dims(nodes: list[Node]) -> dict[Swept, str]:
    """A sweep's dimension is named after its parameter, with the step's name in front if that would clash."""
    clashing = set()
    for node in nodes:
        taken = [name for name, output in node.outputs.items() for name in (name, *output.dims)]
        taken += [parameter for _, parameter in node.setting]
        clashing |= {key for key in node.setting if taken.count(key[1]) > 1}
    return {key: "_".join(key) if key in clashing else key[1] for node in nodes for key in node.setting}

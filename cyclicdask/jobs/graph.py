"""The planner of jobs and of direct calls. It wires a step to what it reads and uses, and checks it against its data.

A node is a step with one setting of its swept parameters. A link is one of a node's inputs.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from cyclicdask.errors import JobError, listing, suggestion
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import Output
from cyclicdask.model.step import CohortStep, ScanStep, SegmentStep, Step, Use

Swept = tuple[str, str]
"""A step's name, and one of its swept parameters."""


@dataclass(frozen=True, slots=True)
class Link:
    """An input of a step. Without a node, it is the stored series or the data of a direct call."""

    node: "Node | None"
    label: str  # as the step's `input` names it
    offered: Mapping[str, Output]
    in_blocks: bool = False  # whether events have cut it into segments
    compared: Any = None  # its label on the sweep that the step compares across
    names: Mapping[str, str] = field(default_factory=dict)  # the offered variable for each one that the step reads

    def to(self, node: "Node") -> "Link":
        """Give a link like this one to another node's results."""
        cutter = node.cut_by and node.cut_by.step
        in_blocks = cutter.by_events if isinstance(cutter, SegmentStep) else self.in_blocks
        return replace(self, node=node, offered=node.step.declared(), in_blocks=in_blocks)

    @property
    def variable(self) -> Output:
        """The declaration of the first variable that is read."""
        return self.offered[next(iter(self.names.values()))]


STORED = Link(None, "", {"series": Output(("time", "channel"), "The stored series")})


@dataclass(eq=False, slots=True)
class Node:
    """A step with one setting of the swept parameters that it depends on. A helper is named `STEP:PART`."""

    name: str
    step: Step
    setting: dict[Swept, int]  # an index into each of those sweeps
    inputs: list[Link]
    used: dict[str, "Node"]  # the cohort steps that it uses, by parameter
    outputs: dict[str, Output]  # those that are stored
    cut_by: "Node | None" = None  # the step that made its segments

    @property
    def per_scan(self) -> bool:
        return not isinstance(self.step, CohortStep)

    @property
    def owner(self) -> str:
        """The name of the job's step that this node runs or helps."""
        return self.name.partition(":")[0]

    def segment_labels(self) -> list[str]:
        """Name the variables that describe its segments, if it has any."""
        cutter = self.cut_by and self.cut_by.step
        return cutter.segment_labels() if isinstance(cutter, SegmentStep) else []

    def needs(self) -> list["Node"]:
        """List the nodes that must run before this one."""
        return [link.node for link in self.inputs if link.node] + list(self.used.values())

    def settle(self, outlines: Mapping["Node | None", Outline]) -> tuple[Outline, str | None]:
        """Check the step against the outline of each input, and fix those of its defaults that depend on the data.

        Return the outline of its results, and its remark on those defaults.
        """
        for link in reversed(self.inputs):
            outline = outlines[link.node]
            if link.node:
                outline = replace(outline, variable=link.variable)
            if not self.per_scan:
                compared = tuple(dict.fromkeys(link.compared for link in self.inputs))
                outline = replace(outline, pending=frozenset(self.segment_labels()), compared=compared)
            settled = self.step.plan(outline)
        remark = self.step.remark(outline)
        self.step = settled
        return settled.reshape(outline), remark


def _matched(step: Step, link: Link) -> Link:
    """Choose the variables of an input that have the shape which a step takes."""
    if link.node and not step.takes.variables:
        raise JobError("input", f"{step.kind} reads only the scan table. Leave `input` out.")
    if link.node and not link.node.per_scan:
        fitting = [key for key, use in step.uses().items() if use.variable in link.offered]
        hint = f" To use its choice, write {fitting[0]} = {link.node.name!r}." if fitting else ""
        raise JobError("input", f"{link.node.name!r} has one result for the cohort. Name a per-scan step.{hint}")
    offered = {key: output.dims for key, output in link.offered.items() if output.kind != "text"}
    source, _, variable = link.label.partition(".")
    wanted = variable if variable and link.node else None
    if wanted and wanted not in offered:
        raise JobError("input", f"{source!r} has no variable {wanted!r}. {suggestion(wanted, offered)}")
    names = step.takes.match(offered, wanted)
    if link is STORED and names is None:
        raise JobError("input", f"is required: {step.kind} takes {step.takes.description}.")
    if link is STORED and names and isinstance(step, CohortStep):
        raise JobError("input", f"is required: {step.kind} reads another step, such as preprocess.")
    if names is None:
        has = listing(f"{key} ({', '.join(dims)})" for key, dims in offered.items() if dims and wanted in (None, key))
        text = f"{step.kind} takes {step.takes.description}, but {link.label!r} gives {has}. Name another step."
        raise JobError("input", text)
    return replace(link, names=names)


class Graph:
    """Nodes, each after all that it needs.

    `find` gives the node that a step's name stands for under a setting, or None if there is no such step.
    """

    def __init__(self, find: Callable[[str, dict[Swept, int]], Node | None]) -> None:
        self.nodes: list[Node] = []
        self._find = find
        self._helpers: dict[Any, Node] = {}

    def add(self, name: str, step: Step, setting: dict[Swept, int], inputs: list[Link]) -> Node:
        """Add a step's node, and before it those of the helpers that the step brings along."""
        use = step.uses().get("input")
        if use and isinstance(use.source, Step):
            inputs = [self._through(use.source, name, link) for link in inputs]
        else:
            inputs = [_matched(step, link) for link in inputs]
        if inputs[0].names:
            step = step.reading(inputs[0].variable)
        if inputs[0].in_blocks and isinstance(step, ScanStep):
            step = step.on_blocks(inputs[0].variable.duration)
        node = Node(name, step, setting, inputs, {}, step.declared())
        for parameter, use in step.uses().items():
            self._connect(node, parameter, use)
        cutters = [link.node and link.node.cut_by for link in inputs]
        if len({cutter and cutter.name for cutter in cutters}) > 1:
            raise JobError("input", "the inputs are not cut into the same segments. Give them one source.")
        node.cut_by = cutters[0]
        if isinstance(step, ScanStep):
            node.outputs = node.outputs | step.coordinates()
        if isinstance(step, SegmentStep):
            if node.cut_by:
                raise JobError("input", f"is already cut into segments by {node.cut_by.name!r}. Cut only once.")
            node.cut_by = node
        self.nodes.append(node)
        return node

    def _helper(self, helper: Step, owner: str, setting: dict[Swept, int], inputs: list[Link]) -> Node:
        """Add a helper, unless another setting of the same step has already added an equal one."""
        name = f"{owner}:{helper.kind.rpartition(':')[2]}"
        if helper.sweep or helper.input or isinstance(helper, SegmentStep):
            raise JobError((), f"its helper {helper.kind} may not sweep, name an input or cut. Make it a job's step.")
        key = (name, type(helper), repr(helper.parameters()), *(link.node for link in inputs))
        if key not in self._helpers:
            self._helpers[key] = self.add(name, helper, setting, inputs)
        return self._helpers[key]

    def _through(self, helper: Step, owner: str, link: Link) -> Link:
        """Put a helper between a step and its input. The step then reads all of the helper's outputs."""
        node = self._helper(helper, owner, link.node.setting if link.node else {}, [link])
        if not node.per_scan:
            raise JobError("input", f"cannot come from {helper.kind}, a cohort step. Use it under another name.")
        return replace(link.to(node), names={name: name for name in node.step.declared()})

    def _connect(self, node: Node, parameter: str, use: Use) -> None:
        """Connect a node to a step that it uses."""
        if isinstance(use.source, str):
            other = self._find(use.source, node.setting)
            if other is None:
                absent = f"names a step, which only a job has. Pass that step's result as {parameter}=."
                raise JobError(parameter, use.if_absent or absent)
            if parameter == "input":
                node.inputs = [_matched(node.step, replace(node.inputs[0].to(other), label=other.name))]
                return
        elif isinstance(use.source, Step) and parameter != "input":
            upstream = {swept: index for swept, index in node.setting.items() if swept[0] != node.name}
            other = self._helper(use.source, node.name, upstream, node.inputs)
        else:
            return
        if other.per_scan or use.variable not in other.outputs:
            text = f"{other.name!r} gives no {use.variable!r} for the cohort. Name a step that does."
            raise JobError(parameter, text)
        node.used[parameter] = other

"""Turning a job's steps into nodes, one for each setting of the swept parameters that a step depends on."""

import graphlib
import itertools
import math
from collections.abc import Mapping
from dataclasses import replace

from cyclicdask.errors import JobError, suggestion
from cyclicdask.jobs.graph import STORED, Graph, Link, Node, Swept
from cyclicdask.labels.sweeps import sweep_labels
from cyclicdask.model.step import CohortStep, Step

MOST_NODES = 2000


def _check_size(settings: int) -> None:
    if settings > MOST_NODES:
        raise JobError((), f"has {settings:,} settings, and the limit is {MOST_NODES:,}. Sweep fewer values.")


def _variants(step: Step) -> list[Step]:
    """List a step under each setting of its own sweep."""
    _check_size(math.prod(map(len, step.sweep.values())))
    try:
        variants = step.variants()
    except JobError as error:
        raise error.under("sweep") from None
    for key, values in step.sweep.items():
        if len(set(sweep_labels(values))) < len(values):
            raise JobError(("sweep", key), "lists a value twice. Remove one.")
    dims: dict[str, tuple[str, ...]] = {}
    for variant in variants:
        if any(dims.setdefault(key, output.dims) != output.dims for key, output in variant.declared().items()):
            raise JobError("sweep", "changes the dimensions of the results. Write one step for each value.")
    return variants


def _references(name: str, variants: list[Step], steps: Mapping[str, Step]) -> list[str]:
    """Name the steps that a step reads or uses."""
    named = [("input", source.partition(".")[0]) for source in variants[0].sources() if source is not None]
    for variant in variants:
        named += [(key, use.source) for key, use in variant.uses().items() if isinstance(use.source, str)]
    for key, other in named:
        if other not in steps:
            hint = suggestion(other, (known for known in steps if known != name))
            raise JobError(key, f"there is no step {other!r}. {hint}")
    return list(dict.fromkeys(other for _, other in named))


class _Expansion:
    """The nodes of a job, as they are made step by step."""

    def __init__(self, steps: Mapping[str, Step]) -> None:
        self._steps = steps
        self._by_name: dict[str, list[Node]] = {}
        self.graph = Graph(lambda name, setting: next(iter(self._matching(name, setting)), None))

    def _matching(self, name: str, setting: dict[Swept, int]) -> list[Node]:
        """List the nodes of a step whose own settings agree with this one."""
        nodes = self._by_name.get(name, [])
        return [node for node in nodes if all(setting.get(key, i) == i for key, i in node.setting.items())]

    def _links(self, source: str | None, setting: dict[Swept, int], compared: Swept | None) -> list[Link]:
        """Link to an input. There is a link for each value of the sweep that the step compares across."""
        if source is None:
            return [STORED]
        links = []
        for node in self._matching(source.partition(".")[0], setting):
            label = compared and sweep_labels(self._steps[compared[0]].sweep[compared[1]])[node.setting[compared]]
            links.append(replace(STORED.to(node), label=source, compared=label))
        return links

    def add(self, name: str, variants: list[Step], references: list[str]) -> None:
        """Add the nodes of a step, once those of the steps that it refers to are there."""
        step = self._steps[name]
        upstream = [self._by_name[other][0].setting for other in references]
        swept = list(dict.fromkeys(itertools.chain(*upstream)))
        compared = None
        if isinstance(step, CohortStep) and (parameter := step.compares()):
            found = [key for key in swept if parameter in (key[1], "_".join(key))]
            if len(found) != 1 or not all(found[0] in setting for setting in upstream):
                hint = suggestion(parameter, ["_".join(key) for key in swept])
                raise JobError((), f"{parameter!r} is not one parameter that is swept in every input. {hint}")
            compared = found[0]
            swept.remove(compared)
        swept += [(name, key) for key in step.sweep]
        sizes = [len(self._steps[owner].sweep[key]) for owner, key in swept]
        _check_size(math.prod(sizes))
        first = len(self.graph.nodes)
        # The step's own parameters come last, so they change fastest and its variants repeat in their order.
        for indices, variant in zip(itertools.product(*map(range, sizes)), itertools.cycle(variants)):
            setting = dict(zip(swept, indices, strict=True))
            inputs = [link for source in step.sources() for link in self._links(source, setting, compared)]
            self.graph.add(name, variant, setting, inputs)
        for node in self.graph.nodes[first:]:
            self._by_name.setdefault(node.name, []).append(node)


def expand(steps: Mapping[str, Step]) -> list[Node]:
    """List the nodes of a job's steps, each after all that it needs."""
    variants = {}
    references = {}
    expansion = _Expansion(steps)
    try:
        for name, step in steps.items():
            variants[name] = _variants(step)
            references[name] = _references(name, variants[name], steps)
        for name in graphlib.TopologicalSorter(references).static_order():
            expansion.add(name, variants[name], references[name])
    except graphlib.CycleError as error:
        loop = error.args[1]
        text = f"the steps read one another in a loop: {' → '.join(loop)}."
        raise JobError(("steps", loop[0], "input"), text) from None
    except JobError as error:
        raise error.under("steps", name) from None
    _drop_intermediates(expansion.graph.nodes)
    return expansion.graph.nodes


def _drop_intermediates(nodes: list[Node]) -> None:
    """Do not store a series that only per-scan steps read, unless it is to be kept. It is made again when needed."""
    readers: dict[Node | None, list[Node]] = {}
    for node in nodes:
        for link in node.inputs:
            readers.setdefault(link.node, []).append(node)
    for node in nodes:
        if node in readers and not node.step.keep and all(reader.per_scan for reader in readers[node]):
            node.outputs = {name: output for name, output in node.outputs.items() if not output.bulky}


def sweep_dims(nodes: list[Node]) -> dict[Swept, str]:
    """Name each sweep's dimension after its parameter, with the step's name in front if that would clash."""
    clashing = set()
    for node in nodes:
        taken = [name for name, output in node.outputs.items() for name in (name, *output.dims)]
        taken += [parameter for _, parameter in node.setting]
        clashing |= {key for key in node.setting if taken.count(key[1]) > 1}
    return {key: "_".join(key) if key in clashing else key[1] for node in nodes for key in node.setting}

"""Every public function and class explains its parameters and what it returns, and the types it returns are public."""

import inspect
import re

import pytest
from pydantic import BaseModel

import cyclicdask as cd


def public(module):
    values = {name: getattr(module, name) for name in module.__all__ if not name.startswith("_")}
    return {f"{module.__name__}.{name}": value for name, value in values.items() if callable(value)}


PUBLIC = public(cd) | public(cd.plot) | public(cd.schedule) | public(cd.simulate)
FUNCTIONS = [name for name, value in PUBLIC.items() if not inspect.isclass(value)]
CLASSES = [name for name, value in PUBLIC.items() if inspect.isclass(value) and not issubclass(value, Exception)]


def parameters(value):
    if inspect.isclass(value) and issubclass(value, BaseModel):
        return list(value.model_fields)
    return [name for name in inspect.signature(value).parameters if name != "self" and not name.startswith("_")]


def explained(text):
    """The names that head an entry with a description below it, as in NumPy's docstrings."""
    heads = re.findall(r"^([*\w][*\w, ]*)(?: [:=] .*)?\n    +\w*\S", text, re.MULTILINE)
    return {name.strip("* ") for head in heads for name in head.split(",")}


def returns_something(function):
    return inspect.signature(function).return_annotation not in (None, "None")


@pytest.mark.parametrize("name", FUNCTIONS + CLASSES)
def test_each_parameter_and_the_result_are_explained(name):
    value = PUBLIC[name]
    text = inspect.getdoc(value)
    assert text.partition("\n\n")[0].endswith(".")
    assert set(parameters(value)) <= explained(text)
    if hasattr(value, "outputs") or (name in FUNCTIONS and returns_something(value)):
        assert "\nReturns\n-------\n" in text


@pytest.mark.parametrize("name", [name for name in CLASSES if not hasattr(PUBLIC[name], "outputs")])
def test_each_method_is_described_and_names_its_parameters(name):
    owner = PUBLIC[name]
    for method in (getattr(owner, key) for key in vars(owner) if not key.startswith(("_", "model_"))):
        if inspect.isroutine(method) and method.__module__.startswith("cyclicdask"):
            text = inspect.getdoc(method)
            assert text, method
            assert all(f"`{key}`" in text for key in parameters(method)), method


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_types_that_are_returned_are_public(name):
    annotation = str(inspect.signature(PUBLIC[name]).return_annotation)
    for returned in re.findall(r"cyclicdask\.[\w.]*\.(\w+)", annotation):
        assert any(other.endswith(f".{returned}") for other in PUBLIC)

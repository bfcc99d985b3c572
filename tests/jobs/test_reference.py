import json

import pytest

from cyclicdask.jobs.catalogue import kinds, step_class
from cyclicdask.model.docstrings import parameter_rows

REQUIRED = {"length": 10, "max_lag": 5, "group": "group", "target": "group", "parameter": "gsr"}


@pytest.mark.parametrize("kind", kinds())
def test_writing_out_a_stated_default_changes_nothing(kind):
    model = step_class(kind)
    stated = {name: default for name, default, _ in parameter_rows(model) if default != "unset"}
    required = {name: REQUIRED[name] for name, default in stated.items() if default == "required"}
    written = {name: json.loads(default) for name, default in stated.items() if name not in required}
    assert model(**required, **written).parameters() == model(**required).parameters()

"""`help()` on any public name gives its parameters, its result and an example."""

import inspect
import re

import pytest

import outlive as ol
from outlive.api.contrasts import Difference, HazardRatio
from outlive.api.states import StatesDifference

PUBLIC = {name: getattr(ol, name) for name in ol.__all__}
RESULTS = (
    ol.Fit,
    ol.Comparison,
    ol.Curve,
    ol.Cox,
    ol.KaplanMeier,
    ol.AalenJohansen,
    ol.Reconstruction,
    ol.States,
    ol.Appraisal,
    StatesDifference,
    Difference,
    HazardRatio,
)
FUNCTIONS = {name: each for name, each in PUBLIC.items() if inspect.isfunction(each)} | {
    f"{result.__name__}.{name}": method
    for result in RESULTS
    for name, method in inspect.getmembers(result, inspect.isfunction)
    if not name.startswith("_") and len(inspect.signature(method).parameters) > 1
}
BUILT = {name: each for name, each in PUBLIC.items() if inspect.isclass(each) and each not in RESULTS}


def undescribed(function):
    names = inspect.signature(function).parameters.keys() - {"self"}
    return [name for name in names if not re.search(rf"\b{name}\b", function.__doc__)]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function(name):
    function = FUNCTIONS[name]
    assert undescribed(function) == []
    assert "**options" not in str(inspect.signature(function))
    assert all(part in function.__doc__ for part in ("Parameters\n", "Returns\n", ">>> "))


@pytest.mark.parametrize("name", BUILT)
def test_a_class_that_users_build(name):
    assert undescribed(BUILT[name]) == []
    assert ">>> " in BUILT[name].__doc__


def test_an_appraisal_describes_its_arguments():
    assert undescribed(ol.Appraisal.__init__) == []


def test_a_result_has_an_example():
    assert [name for name, each in PUBLIC.items() if each in RESULTS and ">>> " not in each.__doc__] == []

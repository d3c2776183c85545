"""Every public function names and describes its parameters, and has an example that runs."""

import doctest
import inspect
import re
from importlib.resources import files

import pytest

import tigermatch as tm

PUBLIC = {name: getattr(tm, name) for name in tm.__all__}
FUNCTIONS = {name: value for name, value in PUBLIC.items() if inspect.isfunction(value)}
FUNCTIONS["Cohort.with_rules"] = tm.Cohort.with_rules
METHODS = ("__init__", "within", "nearest", "update", "remove", "compact")
FUNCTIONS |= {f"RankIndex.{name}": getattr(tm.RankIndex, name) for name in METHODS}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_parameter_and_the_result_are_described(name):
    text, signature = inspect.getdoc(FUNCTIONS[name]), inspect.signature(FUNCTIONS[name])
    section = re.search(r"(?s)Parameters\n-+\n(.*?)\n\n", text)[1]
    headings = re.findall(r"(?m)^(\S.*?)(?: : .*)?$", section)
    described = {word for heading in headings for word in re.findall(r"\w+", heading)}
    assert described == signature.parameters.keys() - {"self"}
    assert "\nReturns\n" in text or signature.return_annotation is None


@pytest.mark.parametrize("name", [*FUNCTIONS, "Scorer", "Rule"])
def test_its_example_runs(name):
    owner = (FUNCTIONS | PUBLIC)[name]
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(owner), {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


def test_type_checkers_are_told_to_read_the_annotations():
    assert (files("tigermatch") / "py.typed").is_file()

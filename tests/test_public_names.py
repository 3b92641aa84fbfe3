"""What a user can reach is documented, prints well, and is known to an editor."""

import inspect
import pkgutil
from importlib import import_module
from pathlib import Path

import pytest

import pertinent as pt
from pertinent.core.lazy import lazy
from pertinent.core.records import Record

MODULES = ["", ".io", ".mitigation", ".neutron", ".plot", ".ssr", ".unfolding"]


def public(module):
    home = import_module(f"pertinent{module}")
    return {name: getattr(home, name) for name in home.__all__}


def descendants(kind):
    return {found for child in kind.__subclasses__() for found in (child, *descendants(child))}


@pytest.fixture(scope="module")
def classes():
    """Those that are exported, and the records that results are made of."""
    named = {t for module in MODULES for t in public(module).values() if inspect.isclass(t)}
    for module in pkgutil.iter_modules(import_module("pertinent.studies").__path__):
        import_module(f"pertinent.studies.{module.name}")
    ours = {c for c in named | descendants(Record) if c.__module__.startswith("pertinent.")}
    return [kind for kind in ours if not kind.__name__.startswith("_")]


def undocumented(thing):
    # A dataclass without a docstring is given its signature as one.
    return not thing.__doc__ or thing.__doc__.startswith(f"{thing.__name__}(")


@pytest.mark.parametrize("module", MODULES)
def test_every_exported_name_has_a_docstring(module):
    things = {n: t for n, t in public(module).items() if callable(t) or inspect.ismodule(t)}
    assert things
    assert [name for name, thing in things.items() if undocumented(thing)] == []


def test_every_method_and_property_has_a_docstring(classes):
    def documented(kind, name):
        return any(getattr(base, name).__doc__ for base in kind.__mro__ if name in vars(base))

    members = [
        (kind, name)
        for kind in classes
        for name, member in inspect.getmembers(kind)
        if not name.startswith("_")
        and (inspect.isroutine(member) or isinstance(member, property | lazy))
    ]
    assert (pt.Fit, "interval") in members
    assert [kind.__name__ for kind in classes if undocumented(kind)] == []
    assert [f"{k.__name__}.{name}" for k, name in members if not documented(k, name)] == []


def test_every_result_has_a_summary_for_terminals_and_notebooks(classes):
    """A dataclass declared without ``repr=False`` would print all its arrays instead."""
    shown = [kind for kind in classes if hasattr(kind, "_repr_html_")]
    assert {pt.Fit, pt.Unfolded, pt.Ensemble, pt.Diagnosis, pt.Measurement} <= set(shown)
    generated = [kind for kind in shown if hasattr(kind.__repr__, "__wrapped__")]
    assert generated == []


def test_a_notebook_shows_users_text_as_text():
    data = pt.Measurement([1.0, 1.5], {"<i>": pt.Shared(0.2), "b": pt.Independent(0.1)}, name="<s>")
    page = data._repr_html_()
    assert "&lt;s&gt;" in page
    assert "<s>" not in page
    assert "<i>" not in page


def test_the_stub_of_the_plots_names_every_module():
    folder = Path(pt.plot.__file__).parent
    stub = (folder / "__init__.pyi").read_text()
    assert [f.stem for f in folder.glob("*_plots.py") if f".{f.stem} import *" not in stub] == []


@pytest.mark.parametrize("place", ["io.read_response", "unfolding.IterativeBayes", "neutron.dose"])
def test_a_name_of_a_subpackage_is_pointed_to(place):
    with pytest.raises(AttributeError, match=f"It is pertinent.{place}"):
        getattr(pt, place.split(".")[1])

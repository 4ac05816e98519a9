"""Everything that `import lfrig` offers has a docstring, which explains each parameter."""

import inspect
import re
from functools import cached_property

import pytest
from pydantic import BaseModel

import lfrig


def explained_names(*docstrings):
    """The names that have an entry, such as `path: The file.`, under Args or Attributes."""
    sections = re.findall(r"^(?:Args|Attributes):\n((?: {4}.*\n?)+)", "\n".join(docstrings), re.M)
    return set(re.findall(r"^ {4}\**(\w+): \S", "\n".join(sections), re.M))


def parameter_names(function):
    return [name for name in inspect.signature(function).parameters if name not in ("self", "cls")]


def own_docstring(thing):
    return inspect.cleandoc(thing.__doc__ or "")


def function_gaps(name, function):
    docstring = own_docstring(function)
    if not docstring:
        return [f"{name} has no docstring"]
    explained = explained_names(docstring)
    return [f"{name} does not explain {each}" for each in parameter_names(function) if each not in explained]


def class_gaps(name, cls):
    docstring = own_docstring(cls)
    gaps = []
    if not docstring or docstring.startswith(f"{name}("):  # a dataclass makes one up from its signature
        gaps.append(f"{name} has no docstring")
    explained = explained_names(*map(own_docstring, [*lfrig_bases(cls), cls.__init__]))
    if issubclass(cls, BaseModel):
        wanted = [field for field, about in cls.model_fields.items() if not about.description]
    elif issubclass(cls, Exception):
        wanted = []
    else:
        wanted = parameter_names(cls.__init__)
    gaps += [f"{name} does not explain {each}" for each in wanted if each not in explained]
    for member_name, member in public_members(cls):
        if isinstance(member, property | cached_property):
            if not own_docstring(member):
                gaps.append(f"{name}.{member_name} has no docstring")
        elif inspect.isroutine(member):
            gaps += function_gaps(f"{name}.{member_name}", getattr(cls, member_name))
    return gaps


def lfrig_bases(cls):
    """The class and its bases, without those of libraries."""
    return [base for base in cls.__mro__ if base.__module__.startswith("lfrig.")]


def public_members(cls):
    members = [item for base in lfrig_bases(cls) for item in vars(base).items()]
    return [(name, member) for name, member in members if not name.startswith("_")]


@pytest.mark.parametrize("name", lfrig.__all__)
def test_public_names_explain_their_parameters(name):
    thing = getattr(lfrig, name)
    gaps = class_gaps(name, thing) if inspect.isclass(thing) else function_gaps(name, thing)
    assert not gaps, "\n".join(gaps)


def test_a_parameter_that_is_only_mentioned_is_a_gap():
    def save(path, overwrite):
        """Write to `path`, if `overwrite` allows it.

        Args:
            path: The file.
        """

    assert function_gaps("save", save) == ["save does not explain overwrite"]

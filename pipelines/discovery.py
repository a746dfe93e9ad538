"""Steps, learners, fitted forms and tasks join the product by being a module in their package."""

import importlib
import pkgutil
from functools import cache, reduce
from operator import or_
from types import ModuleType
from typing import Annotated, Any, TypeVar

from pydantic import Field

T = TypeVar("T")


@cache
def modules_in(package: str) -> list[ModuleType]:
    found = pkgutil.iter_modules(importlib.import_module(package).__path__)
    return [importlib.import_module(f"{package}.{module.name}") for module in found]


def subclasses_in(module: ModuleType, base: type[T]) -> list[type[T]]:
    """The concrete subclasses of `base` that `module` defines."""
    return [
        value
        for value in vars(module).values()
        if isinstance(value, type)
        and issubclass(value, base)
        and value.__module__ == module.__name__
        and not getattr(value, "__abstractmethods__", None)
    ]


def subclasses_under(package: str, base: type[T]) -> list[type[T]]:
    return [found for module in modules_in(package) for found in subclasses_in(module, base)]


def union_by_kind(members: list[Any]) -> Any:
    """A pydantic type that picks one of `members` by its `kind` field."""
    return Annotated[reduce(or_, members), Field(discriminator="kind")]

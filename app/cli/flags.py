"""Command-line flags made from the same request models that REST validates."""

import csv
import types
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import click

from pipelines.schema import Settings


def flags_for(model: type[Settings], skip: Collection[str] = ()) -> list[click.Option]:
    """One flag per plain field. Values stay text here: the model validates them."""
    flags = []
    for name, field in model.model_fields.items():
        kind = _plain_type(field.annotation)
        if name in skip or name == "kind" or kind is None:
            continue
        flag = "--" + name.replace("_", "-")
        default = ",".join(map(str, field.default)) if isinstance(field.default, tuple) else field.default
        shown = "" if default in (None, "") else f" [default: {default}]"
        text = (field.description or "").replace("`", "") + shown
        if kind is bool:
            flags.append(click.Option([f"{flag}/--no-{flag[2:]}"], default=None, help=text))
        else:
            flags.append(click.Option([flag], metavar=_placeholder(kind), help=text))
    return flags


def given_values(model: type[Settings], options: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of `model` that were given as flags."""
    values = {name: options[name] for name in model.model_fields if options.get(name) is not None}
    for name, value in values.items():
        if get_origin(_plain_type(model.model_fields[name].annotation)) is tuple:
            values[name] = [part.strip() for part in _split(value) if part.strip()]
    return values


def as_text(value: object) -> str:
    """What `given_values` and a model turn back into the value."""
    if isinstance(value, tuple):
        return ",".join('"' + str(item).replace('"', '""') + '"' for item in value)
    return str(value)


def _split(text: str) -> list[str]:
    """As in CSV, quotes keep a comma within a name."""
    return [part for row in csv.reader(text.splitlines(), skipinitialspace=True) for part in row]


def _plain_type(annotation: Any) -> Any:
    """The type that a flag can spell, or None. Of a union, that is its first member."""
    origin = get_origin(annotation)
    if origin in (Annotated, Union, types.UnionType):
        return _plain_type(get_args(annotation)[0])
    if origin is tuple:
        return annotation if _plain_type(get_args(annotation)[0]) else None
    return annotation if origin is Literal or annotation in (str, int, float, bool) else None


def _placeholder(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return "|".join(map(str, get_args(kind)))
    return "A,B" if get_origin(kind) is tuple else {str: "TEXT", int: "N", float: "X"}[kind]

"""The base of every settings value, and overriding one by a dotted key."""

import json
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from pipelines.errors import InputError, some_of

T = TypeVar("T")


def _as_list(value: object) -> Sequence[object]:
    return value if isinstance(value, list | tuple) else [value]


def _as_texts(value: object) -> object:
    return [str(item) if isinstance(item, int) else item for item in _as_list(value)]


Texts = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]
"""Names. `--set` gives a single one without a list, and a numeral as a number."""
OneOrMore = Annotated[tuple[T, ...], BeforeValidator(_as_list), Field(min_length=1)]
Fraction = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    """Frozen values that declare their legal range. Also the REST schema and the TOML format."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        # Building every validator at import would be most of a short command's run time.
        defer_build=True,
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any], origin: str = "settings") -> Self:
        """Validate `values`, reporting faults as an `InputError` that starts with `origin`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = "; ".join(
                f"{'.'.join(map(str, fault['loc']))}: {fault['msg'].removeprefix('Value error, ')}".lstrip(": ")
                for fault in error.errors()
            )
            raise InputError(f"{origin}: {faults}") from None

    def overridden(self, overrides: Mapping[str, Any]) -> Self:
        """A copy with other values.

        A key is a dotted path in which a step or learner is named by its kind (`network.epochs`).
        The start of the path may be left out where that is unambiguous.
        """
        if not overrides:
            return self
        values = self.model_dump(mode="json")
        places = _places(values)
        for key, value in overrides.items():
            paths = [key] if key in places else [path for path in places if path.endswith(f".{key}")]
            if len(paths) > 1:
                raise InputError(f"The setting {key!r} is ambiguous; use one of {some_of(paths)}.")
            if not paths:
                raise InputError(f"There is no setting {key!r}. The settings are: {', '.join(places)}.")
            for parent in places[paths[0]]:
                parent[key.rpartition(".")[2]] = value
        return self.parse(values)


def _places(values: dict[str, Any], prefix: str = "") -> dict[str, list[dict[str, Any]]]:
    """Each dotted path, with the dictionaries that hold its last part."""
    places: dict[str, list[dict[str, Any]]] = {}
    for name, value in values.items():
        if name != "kind":
            places[prefix + name] = [values]
        children = [(name, value)] if isinstance(value, dict) else []
        if isinstance(value, list):
            children = [(item["kind"], item) for item in value if isinstance(item, dict) and "kind" in item]
        for child_name, child in children:
            for path, parents in _places(child, f"{prefix}{child_name}.").items():
                places.setdefault(path, []).extend(parents)
    return places


def parse_assignment(text: str) -> tuple[str, Any]:
    """Split a typed `KEY=VALUE`. Values are JSON, a list joined by commas, or plain text."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set {text}: expected KEY=VALUE.")
    try:
        return key.strip(), json.loads(value)
    except ValueError:
        return key.strip(), [part.strip() for part in value.split(",")] if "," in value else value.strip()

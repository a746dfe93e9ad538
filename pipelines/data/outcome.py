"""Which column is the outcome, and which of its values is the case."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from pipelines.data.dataset import Trait
from pipelines.data.training import CASE_CONTROL, UNLABELLED, Labels
from pipelines.data.vocabulary import OUTCOME_NAMES, is_missing, is_number, name_key, plain_value
from pipelines.errors import InputError, some_of

_CASE_WORDS = {
    "case",
    "cases",
    "yes",
    "y",
    "true",
    "affected",
    "positive",
    "disease",
    "diseased",
    "patient",
    "patients",
}
_CONTROL_WORDS = {"control", "controls", "ctrl", "no", "n", "false", "unaffected", "negative", "healthy", "normal"}
_NO_STATUS = {"-9", "unknown", "missing"}
_MAX_CODES = 10
_MAX_CLASSES = 100


@dataclass(frozen=True)
class Coding:
    classes: tuple[str, ...]
    index: Mapping[str, int]
    """From a `plain_value` to its class. Any other value is unlabelled."""

    def labels(self, values: Iterable[str | None]) -> Labels:
        values = list(values)
        index = {value: self.index.get(plain_value(value or ""), UNLABELLED) for value in set(values)}
        return np.array([index[value] for value in values], np.int8)

    def counts(self, labels: Labels) -> str:
        counts = np.bincount(labels[labels >= 0], minlength=len(self.classes))
        return ", ".join(f"{count:,} {name}" for name, count in zip(self.classes, counts, strict=True))


def outcome_candidates(traits: Mapping[str, Trait], taken: Collection[str] = ()) -> list[str]:
    """The columns whose names mark an outcome: those of the phenotype table if it has any, else the data's own."""
    for in_data in (False, True):
        for pattern in OUTCOME_NAMES:
            names = [
                name
                for name, trait in traits.items()
                if trait.in_data == in_data
                and pattern.fullmatch(name_key(name.removesuffix(f" ({trait.file})")))
                and name not in taken
                and (not in_data or _spellings(trait, zero_is_missing=trait.plink_coded))
            ]
            if names:
                return names
    return []


def choose_coding(name: str, trait: Trait, case: str | None, control: str | None, *, multiclass: bool) -> Coding:
    place = f"{trait.file}, column {name!r}"
    case, control = (None if value is None else plain_value(value.strip()) for value in (case, control))
    spellings = _spellings(trait, zero_is_missing=False)
    if trait.plink_coded and spellings.keys() == {"0", "1"} and case is control is None:
        raise InputError(
            f"{place}: the values are 0 and 1, which PLINK reads as missing and control. "
            "If 1 marks the cases, say so with --case 1."
        )
    if trait.plink_coded and "2" in spellings and "0" not in (case, control):
        spellings.pop("0", None)
    values = set(spellings)
    numbers = [float(value) for value in values if is_number(value)]
    if len(numbers) > _MAX_CODES or (len(numbers) > 2 and not all(number.is_integer() for number in numbers)):
        raise InputError(
            f"{place} is continuous, with {len(values):,} different values ({some_of(spellings.values())}). "
            "The outcome must be a class: name another column with --label, or cut this one into cases and controls."
        )
    if case is not None or control is not None:
        return _declared(place, trait, values, case, control)
    if evident := _evident(values, trait.plink_coded):
        return evident
    if multiclass and 2 < len(values) <= _MAX_CLASSES and not numbers:
        ordered = sorted(values)
        return Coding(tuple(spellings[value] for value in ordered), {value: at for at, value in enumerate(ordered)})
    flags = "--case VALUE" if len(values) <= 2 else "--case VALUE, and which the controls with --control VALUE"
    instead = " The recipe committee takes several classes." * (2 < len(values) <= _MAX_CLASSES and not numbers)
    raise InputError(f"{place} holds {value_counts(trait)}. Say which marks the cases with {flags}.{instead}")


def value_counts(trait: Trait) -> str:
    counts = Counter(value for value in trait.values if value).most_common()
    shown = ", ".join(f"{value!r} ({count:,})" for value, count in counts[:8]) or "no values"
    return shown + (", ..." if len(counts) > 8 else "")


def describe_outcome(name: str, traits: Mapping[str, Trait], coding: Coding, labels: Labels) -> list[str]:
    trait = traits[name]
    mapping = ""
    if coding.classes == CASE_CONTROL:
        spellings = _spellings(trait, zero_is_missing=False)
        meanings = [
            f"{spellings[value]} = {CASE_CONTROL[at]}" for value, at in coding.index.items() if value in spellings
        ]
        mapping = f" ({', '.join(sorted(meanings))})"
    unlabelled = np.count_nonzero(labels == UNLABELLED)
    notes = [f"Outcome {name!r} of {trait.file}{mapping}: {coding.counts(labels)}, {unlabelled:,} unlabelled."]
    if trait.unmatched:
        lost = coding.labels(Counter(trait.unmatched).elements())
        notes.append(f"Rows of {trait.file} that are not in the data: {coding.counts(lost)}.")
    # Under another name it is another trait, which is no disagreement.
    if not trait.in_data and coding.classes == CASE_CONTROL and outcome_candidates({name: trait}):
        notes += _compare_with_data(trait, labels, {key: own for key, own in traits.items() if own.in_data})
    return notes


def _compare_with_data(trait: Trait, labels: Labels, own_traits: Mapping[str, Trait]) -> list[str]:
    notes = []
    for name in outcome_candidates(own_traits)[:1]:
        own = own_traits[name]
        # The data's own status is not in use, so a fault in it stops nothing.
        with suppress(InputError):
            coding = choose_coding(name, own, None, None, multiclass=False)
            status = coding.labels(own.values)
            if differing := np.count_nonzero((status != labels) & (status >= 0) & (labels >= 0)):
                notes.append(f"{own.file} gives another status for {differing:,} samples; {trait.file} was used.")
            if (absent := np.array([value is None for value in trait.values])).any():
                notes.append(f"Left out for having no row in {trait.file}: {coding.counts(status[absent])}.")
    return notes


def _spellings(trait: Trait, *, zero_is_missing: bool) -> dict[str, str]:
    """Each value that is not missing, with one way in which the file spells it."""
    written = sorted((value for value in set(trait.values) if not is_missing(value)), reverse=True)
    spellings = {plain_value(value): value for value in written}
    missing = _NO_STATUS | ({"0"} if zero_is_missing else set())
    return {value: spelling for value, spelling in spellings.items() if value not in missing}


def _evident(values: set[str], plink_coded: bool) -> Coding | None:
    if values == {"1"} and not plink_coded:
        return None
    if values <= {"1", "2"} or (plink_coded and values == {"0"}):
        return Coding(CASE_CONTROL, {"1": 0, "2": 1})
    if values <= {"0", "1"}:
        return Coding(CASE_CONTROL, {"0": 0, "1": 1})
    others = values - _CONTROL_WORDS
    # Beside a value that says "control", the only other word is the disease.
    names_disease = len(others) == 1 and values & {"control", "controls", "healthy"} and not any(map(is_number, others))
    if others <= _CASE_WORDS or names_disease:
        return Coding(CASE_CONTROL, {value: int(value in others) for value in values})
    return None


def _declared(place: str, trait: Trait, values: set[str], case: str | None, control: str | None) -> Coding:
    if case == control:
        raise InputError("--case and --control name the same value.")
    for flag, value in (("--case", case), ("--control", control)):
        # A batch to be scored may hold one class only.
        if value is not None and value not in values and len(values) > 1:
            raise InputError(f"{place} has no value {value!r} for {flag}; it holds {value_counts(trait)}.")
    if case is not None and control is not None:
        return Coding(CASE_CONTROL, {control: 0, case: 1})
    others = values - {case, control}
    if case is not None and len(others) > 1 and (any(map(is_number, others)) or others & _CONTROL_WORDS):
        raise InputError(
            f"{place} holds {value_counts(trait)}. Say which marks the controls with --control VALUE; "
            "samples with any other value are then left out."
        )
    return Coding(
        CASE_CONTROL, {value: int(value == case if case is not None else value != control) for value in values}
    )

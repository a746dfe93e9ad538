"""Ids that a PLINK fileset can hold. PLINK splits lines at spaces, so `Pt 7` would shift the sex and the outcome."""

import re
from dataclasses import replace

from pipelines.data.arrow import from_texts
from pipelines.data.cohort import Cohort, Samples, as_texts
from pipelines.data.features import Features

_UNFIT = re.compile(r'[\s"]')


def with_plink_ids(cohort: Cohort) -> tuple[Cohort, list[str]]:
    """The cohort with `_` for each space or quote in an id, and a note if there was any."""
    samples, features = cohort.samples, cohort.features
    texts = {name: getattr(samples, name).tolist() for name in ("id", "family", "father", "mother")}
    variant_ids = features.texts("id")
    if not any(_UNFIT.search("".join(ids)) for ids in (*texts.values(), variant_ids)):
        return cohort, []
    samples = Samples(sex=samples.sex, **{name: as_texts(_respelled(ids)) for name, ids in texts.items()})
    table = features.table.set_column(
        features.table.column_names.index("id"), "id", from_texts(_respelled(variant_ids))
    )
    note = "PLINK cannot read spaces or quotes in ids, so the cleaned fileset has _ in their place."
    return replace(cohort, samples=samples, features=Features(table, features.kind)), [note]


def _respelled(ids: list[str]) -> list[str]:
    """Ids that differ still do."""
    taken, spelling = set(ids), {}
    for name in dict.fromkeys(filter(_UNFIT.search, ids)):
        spelling[name] = _UNFIT.sub("_", name)
        while spelling[name] in taken:
            spelling[name] += "_"
        taken.add(spelling[name])
    return [spelling.get(name, name) for name in ids]

"""Contributions as part of an inline answer."""

from pydantic import BaseModel, ConfigDict

from pipelines.explain.people import explain_inputs
from pipelines.fitted.form import Values
from pipelines.model import Model

MAX_INLINE_CONTRIBUTORS = 100


class Contributor(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    id: str
    kind: str
    """`variant`, `gene` or `covariate`."""
    chrom: str | None
    pos: int | None
    counted_allele: str | None
    other_allele: str | None
    genotype: str | None
    """The sample's two alleles, on the model's strand."""
    value: float
    """The sample's copies of the counted allele, its level or its covariate."""
    mean: float
    """Of that value in the training rows."""
    contribution: float
    """To the log-odds; above 0 raises the risk."""


class Explanation(BaseModel):
    """`log_odds` is `baseline`, plus the contributions listed, plus `others`."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    log_odds: float
    """Of being a case; for several classes, of the likeliest against the rest; for a PGS file, the score."""
    baseline: float
    """The same for a sample of which nothing is known."""
    others: float
    contributions: list[Contributor]
    """Largest first."""


def explanations_of(model: Model, inputs: Values, count: int) -> dict[int, Explanation]:
    """By row of `inputs`. A sample to which nothing contributes has none."""
    found: dict[int, Explanation] = {}
    for row in explain_inputs(model, inputs, count).to_pylist():
        if row["row"] not in found:
            found[row["row"]] = Explanation(**row, contributions=[])
        found[row["row"]].contributions.append(Contributor(**row))
    return found

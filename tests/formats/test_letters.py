import numpy as np
import pytest

from pipelines.formats import letters, ped
from pipelines.formats.load import read_dataset
from tests.formats.variant_files import rows_of


def plain_python_variant(calls):
    """The counted allele, the other and the dosages; None if there are three alleles."""
    calls = [None if "0" in call else [allele.upper() for allele in call] for call in calls]
    alleles = sorted({allele for call in calls for allele in call or []})
    if len(alleles) > 2:
        return None
    counted, other = ["0", "0", *alleles][-2:]
    return counted, other, [call and call.count(counted) for call in calls]


@pytest.mark.parametrize("form", ["ped", "tsv"])
@pytest.mark.parametrize("longest", [1, 9], ids=["bases", "more alleles than a byte can number"])
def test_alleles_are_counted_alike_whenever_they_are_first_met(tmp_path, monkeypatch, form, longest):
    for module in (letters, ped):
        monkeypatch.setattr(module, "BLOCK_CALLS", 100)
    random, variants = np.random.default_rng(0), []
    for _ in range(400):
        names = ["".join(random.choice(list("ACGTa"), random.integers(1, longest + 1))) for _ in range(3)]
        calls = random.choice(names, (11, 2), p=[0.88, 0.1, 0.02]).astype(object)
        calls[random.random(11) < random.choice([0.1, 1], p=[0.95, 0.05])] = "0"
        variants.append(calls.tolist())
    people = list(zip(*variants, strict=True))
    if form == "ped":
        (tmp_path / "c.map").write_text("".join(f"1 rs{at} 0 {at + 1}\n" for at in range(400)))
        rows = [
            f"f s{at} 0 0 1 1 " + (" ", "\t", "  ")[at % 3].join(map(" ".join, row)) for at, row in enumerate(people)
        ]
    else:
        rows = ["IID\t" + "\t".join(f"rs{at}" for at in range(400))]
        rows += [f"s{at}\t" + "\t".join(map("/".join, row)) for at, row in enumerate(people)]
    (tmp_path / f"c.{form}").write_text("\n".join(rows))
    dataset = read_dataset(tmp_path / f"c.{form}")
    alleles = map(dataset.cohort.features.texts, ("counted_allele", "other_allele"))
    assert list(zip(*alleles, rows_of(dataset), strict=True)) == list(filter(None, map(plain_python_variant, variants)))

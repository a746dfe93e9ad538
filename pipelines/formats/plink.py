"""PLINK 1 filesets (.bed, .bim, .fam). The counted allele is column 5 of the .bim."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipelines import limits
from pipelines.data.arrow import from_texts, text_buffers
from pipelines.data.cohort import Cohort, Samples
from pipelines.data.dataset import Dataset
from pipelines.data.features import SCHEMA, Features
from pipelines.data.matrix import PackedMatrix
from pipelines.data.training import Labels
from pipelines.errors import InputError
from pipelines.formats.columns import read_columns
from pipelines.formats.pedigree import read_fam
from pipelines.formats.sources import Source
from pipelines.formats.spool import stored_pieces
from pipelines.formats.streams import reading
from pipelines.formats.variant_columns import features_from

BED_MAGIC = b"\x6c\x1b\x01"
_BIM_COLUMNS = ("chrom", "id", "cm", "pos", "counted_allele", "other_allele")
_PADDING_CHECKS = 256


def read_plink(prefix: Path) -> Dataset:
    bed, bim, fam = Source("plink1", prefix).members()
    samples, traits, sample_notes = read_fam(fam)
    features, notes = features_from(bim.name, read_columns(bim, _BIM_COLUMNS, wanted=SCHEMA.names))
    limits.check_limit(bim.name, "variants", len(features), limits.MAX_FEATURES)
    packed = _map_bed(bed, len(samples), len(features))
    notes += sample_notes + _padding_notes(fam.name, packed, len(samples))
    return Dataset(Cohort(samples, features, PackedMatrix.of(packed, len(samples))), traits, tuple(notes), "plink1")


def _map_bed(bed: Path, n_samples: int, n_variants: int) -> NDArray[np.uint8]:
    with reading(bed.name), bed.open("rb") as file:
        magic = file.read(len(BED_MAGIC))
    if magic == BED_MAGIC[:2] + b"\0":
        raise InputError(f"{bed.name} is in the old sample-major layout. Rewrite it with `plink --make-bed`.")
    if magic != BED_MAGIC:
        raise InputError(f"{bed.name} is not a PLINK 1 genotype file: it does not start with the bytes 6c 1b 01.")
    shape = n_variants, (n_samples + 3) // 4
    size, expected = bed.stat().st_size, len(BED_MAGIC) + shape[0] * shape[1]
    if size != expected:
        raise InputError(
            f"{bed.name} has {size:,} bytes, but {n_samples:,} samples (.fam) and {n_variants:,} variants (.bim) "
            f"need {expected:,}. One of the three files is cut short or belongs to another fileset."
        )
    return np.memmap(bed, np.uint8, "r", len(BED_MAGIC), shape)


def _padding_notes(fam: str, packed: NDArray[np.uint8], n_samples: int) -> list[str]:
    """A .fam that is off by up to three rows passes the size check, but shows in each variant's last byte."""
    last_bytes = packed[:: max(1, len(packed) // _PADDING_CHECKS), -1]
    last_sample = last_bytes >> 2 * ((n_samples - 1) % 4)
    if (last_sample >> 2).any():
        return [f"{fam} may have lost rows: the .bed holds bits after its last sample, which were ignored."]
    if n_samples % 4 != 1 and len(last_bytes) >= _PADDING_CHECKS // 8 and not last_sample.any():
        return [f"{fam} may have too many rows: its last sample's genotypes look like the padding of the .bed."]
    return []


def write_plink(prefix: Path, cohort: Cohort, labels: Labels | None = None) -> None:
    with ThreadPoolExecutor(1) as pool:
        bim = pool.submit(write_bim, prefix, cohort.features)
        write_bed(prefix, stored_pieces(cohort.matrix, packed=True))
        write_fam(prefix, cohort.samples, labels)
        bim.result()


def write_bed(prefix: Path, packed_blocks: Iterable[NDArray[np.uint8]]) -> None:
    with Path(f"{prefix}.bed").open("wb") as file:
        file.write(BED_MAGIC)
        file.writelines(block.data for block in packed_blocks)


def write_bim(prefix: Path, features: Features) -> None:
    """Joined by hand, because Arrow's CSV writer refuses an id that holds a quote."""
    tab, zero, end, nothing = from_texts(["\t", "0", "\n", ""])
    with Path(f"{prefix}.bim").open("wb") as file:
        for batch in features.table.to_batches(1 << 16):
            cells = (zero if name == "cm" else batch[name].cast(pa.string()) for name in _BIM_COLUMNS)
            lines = pc.binary_join_element_wise(pc.binary_join_element_wise(*cells, tab), end, nothing)
            file.write(text_buffers(lines)[1].data)


def write_fam(prefix: Path, samples: Samples, labels: Labels | None = None) -> None:
    status = np.full(len(samples), -9) if labels is None else np.where(labels < 0, -9, labels + 1)
    rows = zip(samples.family, samples.id, samples.father, samples.mother, samples.sex, status, strict=True)
    Path(f"{prefix}.fam").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows), "utf-8")

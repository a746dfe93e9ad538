"""What a table's names say about it: which way round it is, and what its columns are."""

import re
from collections.abc import Collection, Sequence
from typing import Literal

from pipelines.data.features import FeatureKind
from pipelines.data.vocabulary import ID_NAMES, ROW_NAME_HEADERS, is_missing, is_number, is_trait_name, name_key
from pipelines.errors import InputError, some_of
from pipelines.formats.sample_ids import as_r_name

RAW_HEADER = ["fid", "iid", "pat", "mat", "sex", "phenotype"]
TRAW_HEADER = ["chr", "snp", "cm", "pos", "counted", "alt"]

_VARIANT_ID_NAMES = {"snp", "snpid", "snpname", "rs", "rsid", "variant", "variantid", "marker", "markername"}
_GENE_ID_NAMES = {
    *("gene", "genes", "geneid", "genename", "symbol", "genesymbol", "hugosymbol", "ensemblgeneid", "ensemblid"),
    *("probe", "probeid", "probeset", "probesetid", "idref", "transcript", "transcriptid", "targetid"),
}
FEATURE_ID_NAMES = {*_VARIANT_ID_NAMES, *_GENE_ID_NAMES, "feature", "featureid"}
PLACE_NAMES = {
    **dict.fromkeys(("chr", "chrom", "chromosome"), "chrom"),
    **dict.fromkeys(("pos", "position", "bp"), "pos"),
    **dict.fromkeys(("counted", "countedallele", "a1", "effectallele"), "counted_allele"),
    **dict.fromkeys(("a2", "otherallele", "ref"), "other_allele"),
    "alt": "alt",
    **dict.fromkeys(("cm", "xcm"), "cm"),
}
"""From a header to its column of `Features`. ALT is the counted allele beside REF, and the other beside COUNTED."""
ANNOTATION_NAMES = {
    *("description", "name", "id", "start", "end", "strand", "length", "genelength", "alleles"),
    *("entrez", "entrezid", "entrezgene", "entrezgeneid", "gweight"),
    *("qual", "filter", "info", "format", "maf", "mean", "total", "basemean", "aveexpr"),
    *("logfc", "log2fc", "log2foldchange", "pvalue", "padj", "adjpval", "fdr"),
}

_VARIANT = re.compile(r"rs\d+.*|snp[_.-]?\d+.*|(chr)?(\d+|[xy])[:_]\d{3,}.*", re.IGNORECASE)
_GENE = re.compile(r"ENS[A-Z]*[GT]\d+.*|ILMN_\d+|.+_at|[NX][MR]_\d+.*|A_\d+_P\d+|(gene|probe)[_.-]?\d+", re.IGNORECASE)
_SAMPLE = re.compile(r"(GSM|[SED]RR|s|sample|patient|subject)[_. -]?\d+|(TCGA|GTEX)[-.].+", re.IGNORECASE)
_GENOTYPE = re.compile(r"[012]|[01][/|][01]|NA|[ACGT][/| ]?[ACGT]")
_NAMES_LOOKED_AT = 200


def kind_by_name(names: Sequence[str], corner: str = "") -> FeatureKind | None:
    if name_key(corner) in _VARIANT_ID_NAMES | _GENE_ID_NAMES:
        return "variant" if name_key(corner) in _VARIANT_ID_NAMES else "expression"
    return "variant" if _mostly(_VARIANT, names) else "expression" if _mostly(_GENE, names) else None


def first_name_column(header: Sequence[str], first_row: Sequence[str]) -> int:
    """1 if R or pandas put row numbers before a column of names, else 0."""
    is_numbered = name_key(header[0]) in ROW_NAME_HEADERS and first_row[0] in ("0", "1")
    is_name = not (
        is_number(first_row[1].replace(",", ".")) or is_missing(first_row[1]) or _GENOTYPE.fullmatch(first_row[1])
    )
    return int(is_numbered and is_name and len(header) > 2 and not is_trait_name(header[1]))


def is_traw(keys: Sequence[str]) -> bool:
    """The third name is left out: R rewrites `(C)M`."""
    return [*keys[:2], *keys[3:6]] == [*TRAW_HEADER[:2], *TRAW_HEADER[3:]]


def where_samples_are(
    file: str,
    header: Sequence[str],
    first_row: Sequence[str],
    first_column: Sequence[str],
    known_ids: Collection[str],
    trait_columns: Collection[str],
) -> Literal["rows", "columns"]:
    """From names alone, never from the shape. `known_ids` are the phenotype table's, as `as_r_name` spells them."""
    across, keys = header[1:], [name_key(name) for name in header]
    if keys[:6] == RAW_HEADER or "iid" in keys[:2]:
        return "rows"
    # Before the ids are asked: chromosomes 1 to 22 would match numeric ones.
    if {"chrom", "pos"} <= {PLACE_NAMES.get(key) for key in keys[: len(TRAW_HEADER)]}:
        return "columns"
    if known_ids:
        # The id column's own header is among `known_ids`, and small numbers match by chance.
        in_header, in_column = (
            sum(as_r_name(name) in known_ids and not is_trait_name(name) for name in set(names)) / max(1, len(names))
            for names in (across[:_NAMES_LOOKED_AT], first_column)
        )
        if max(in_header, in_column) > 2 * min(in_header, in_column):
            return "columns" if in_header > in_column else "rows"
    named = {name_key(name) for name in trait_columns}
    traits_across, traits_down = (
        any(name_key(name) in named or (is_trait_name(name) and name_key(name) not in ID_NAMES) for name in names)
        for names in (across, first_column)
    )
    clues = [
        (traits_across, traits_down),
        (False, bool(FEATURE_ID_NAMES.intersection(keys))),
        (kind_by_name(across) is not None, kind_by_name(first_column) is not None),
        (_mostly(_SAMPLE, first_column), _mostly(_SAMPLE, across)),
        (is_trait_name(header[0]) and keys[0] not in {"id", "name"}, False),
        (bool(header[0]) and _are_values(first_column), False),
        # Genotypes have samples in rows by convention; expression has no convention.
        (_mostly(_GENOTYPE, first_row[1:]), False),
    ]
    for in_rows, in_columns in clues:
        if in_rows != in_columns:
            return "rows" if in_rows else "columns"
    raise InputError(
        f"{file}: the samples could be the rows ({some_of(first_column, 3)}) or the columns ({some_of(across, 3)}). "
        "Say which with --samples-in rows or --samples-in columns, or give a phenotype table that has their ids."
    )


def _mostly(pattern: re.Pattern[str], names: Sequence[str]) -> bool:
    names = names[:_NAMES_LOOKED_AT]
    return 2 * sum(pattern.fullmatch(name) is not None for name in names) > len(names)


def _are_values(cells: Sequence[str]) -> bool:
    """Names neither repeat much nor have decimals."""
    return 2 * len(set(cells)) <= len(cells) or all(is_number(cell) and "." in cell for cell in cells)

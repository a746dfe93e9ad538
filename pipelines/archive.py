"""`model.zip`: a manifest, feature tables and pickle-free arrays, with checksums. See docs/archive.md."""

import hashlib
import io
import json
import math
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv
from pydantic import Field

from pipelines import limits
from pipelines.data.arrow import from_numpy, to_numpy
from pipelines.data.covariates import CovariateColumn
from pipelines.data.features import SCHEMA, FeatureKind, Features
from pipelines.data.fingerprints import Fingerprints
from pipelines.data.importance import Importance
from pipelines.data.reference import Reference, Spread
from pipelines.discovery import subclasses_under
from pipelines.errors import InputError, some_of
from pipelines.fitted.form import Form
from pipelines.model import Model
from pipelines.schema import Fraction, Settings
from pipelines.scoring.consistency import check_model

FORMAT_VERSION = 1
MANIFEST, CHECKSUMS, FEATURES, REFERENCE_FEATURES = "manifest.json", "SHA256SUMS", "features.tsv", "reference.tsv"
_MAX_TEXT_BYTES = 64 * 2**20
_RECORDS = (Reference, Fingerprints, Spread, Importance)
_FEATURES_SCHEMA = SCHEMA.append(pa.field("mean", pa.float64()))


class _Manifest(Settings):
    format_version: int
    name: str
    feature_kind: FeatureKind
    covariates: tuple[CovariateColumn, ...]
    classes: tuple[str, ...] = Field(min_length=2, max_length=127)
    binary: bool
    calibrated: bool
    threshold: Fraction
    no_call_distance: float | None = Field(None, ge=0)
    forms: list[dict[str, Any]] = Field(min_length=1)
    reference: dict[str, Any] | None
    importance: dict[str, Any] | None = None
    provenance: dict[str, Any]


def save_model(model: Model, path: Path) -> None:
    """The same model always gives the same bytes."""
    members = {
        FEATURES: _as_tsv(model.features.table.append_column("mean", from_numpy(model.means.astype(np.float64))))
    }
    manifest = {
        "format_version": FORMAT_VERSION,
        "name": model.name,
        "feature_kind": model.features.kind,
        "covariates": [asdict(column) for column in model.covariates],
        "classes": model.classes,
        "binary": model.binary,
        "calibrated": model.calibrated,
        "threshold": model.threshold,
        **({} if model.no_call_distance is None else {"no_call_distance": model.no_call_distance}),
        "forms": _encode(model.forms, members),
        "reference": _encode(model.reference, members),
        **({} if model.importance is None else {"importance": _encode(model.importance, members)}),
        "provenance": model.provenance,
    }
    members = {MANIFEST: json.dumps(manifest, indent=1, allow_nan=False, default=np.generic.item).encode(), **members}
    members[CHECKSUMS] = "".join(f"{_digest(content)}  {name}\n" for name, content in members.items()).encode()
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o644 << 16
            # Weights hardly compress, and trying takes seconds for a large network.
            archive.writestr(entry, content, zipfile.ZIP_STORED if name.endswith(".npy") else zipfile.ZIP_DEFLATED)


def load_model(path: Path) -> Model:
    """Anything but an intact archive is an `InputError`."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Give the path of a model.zip.")
    with _refusing(path), zipfile.ZipFile(path) as archive:
        model = _assemble(_verified_members(archive, path.name), path.name)
        check_model(model)
    return model


def load_model_or_score(path: Path) -> Model:
    """A model archive, or a PGS Catalog scoring file."""
    if path.suffix == ".zip" or not path.is_file() or zipfile.is_zipfile(path):
        return load_model(path)
    from pipelines.scoring.pgs_reader import read_pgs

    return read_pgs(path)


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    # Damage surfaces as almost any exception of zipfile, zlib, json, NumPy, Arrow or a form.
    except Exception as error:
        raise InputError(
            f"{path.name} is not an intact genorisk model archive ({str(error)[:300] or type(error).__name__}). "
            "Download or copy the model.zip again."
        ) from error


def _verified_members(archive: zipfile.ZipFile, file: str) -> dict[str, bytes]:
    entries = {entry.filename: entry for entry in archive.infolist()}
    size = sum(entry.file_size for entry in entries.values())
    limits.check_limit(file, "bytes once decompressed", size, limits.MAX_ARCHIVE_BYTES)

    def read(name: str) -> bytes:
        if name not in entries:
            raise ValueError(f"it has no {name}")
        entry = entries[name]
        if name in (MANIFEST, CHECKSUMS):
            limits.check_limit(file, f"bytes in {name}", entry.file_size, _MAX_TEXT_BYTES)
        # Only for these methods, and only when given a size, does zipfile inflate no more than it is asked for.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} is neither stored nor deflated")
        with archive.open(entry) as member:
            return member.read(entry.file_size)

    # The version comes first, since a later format may keep its checksums otherwise.
    version = json.loads(read(MANIFEST)).get("format_version")
    if type(version) is not int or version < 1:
        raise ValueError(f"{MANIFEST} gives no format_version")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{file} has format version {version}, written by a newer genorisk; this one reads up to version "
            f"{FORMAT_VERSION}. Upgrade genorisk to use the model."
        )
    digests = {line[66:]: line[:64] for line in read(CHECKSUMS).decode().splitlines()}
    if unlisted := sorted(name for name in entries.keys() - digests.keys() - {CHECKSUMS} if not name.endswith("/")):
        raise ValueError(f"{CHECKSUMS} does not list {some_of(unlisted)}")
    members = {name: read(name) for name in digests}
    if changed := [name for name, content in members.items() if _digest(content) != digests[name]]:
        raise ValueError(f"wrong checksum for {some_of(changed)}")
    return members


def _assemble(members: Mapping[str, bytes], file: str) -> Model:
    values = json.loads(members[MANIFEST])
    json.dumps(values, allow_nan=False, ensure_ascii=False).encode()  # refuses what could not be served as JSON
    manifest = _Manifest.parse(values, f"{file}: {MANIFEST}")
    kinds = {kind.__name__: kind for kind in (*subclasses_under("pipelines.fitted", Form), *_RECORDS)}

    def member(name: str) -> bytes:
        if name not in members:
            raise ValueError(f"it has no {name}")
        return members[name]

    def decode(value: Any) -> Any:
        match value:
            case list():
                return tuple(map(decode, value))
            case {"array": name}:
                return _as_array(member(name))
            case {"features": str(name), **rest} if not rest:
                return Features(_from_tsv(member(name), SCHEMA), manifest.feature_kind)
            case {"form": name, **rest}:
                if name not in kinds:
                    raise InputError(f"{file} holds a {name!r}, which this genorisk does not know. Upgrade genorisk.")
                return kinds[name](**{str(key): decode(item) for key, item in rest.items()})
        return value

    table = _from_tsv(member(FEATURES), _FEATURES_SCHEMA)
    return Model(
        manifest.name,
        Features(table.select(SCHEMA.names), manifest.feature_kind),
        to_numpy(table["mean"], np.float64),
        manifest.covariates,
        decode(manifest.forms),
        manifest.classes,
        manifest.binary,
        manifest.threshold,
        manifest.provenance,
        manifest.calibrated,
        decode(manifest.reference),
        manifest.no_call_distance,
        decode(manifest.importance),
    )


def _encode(value: Any, members: dict[str, bytes]) -> Any:
    """`value` as JSON, with its arrays and tables moved to `members`."""
    if isinstance(value, np.ndarray):
        name, content = f"arrays/{len(members)}.npy", io.BytesIO()
        np.save(content, np.asarray(value, order="C"), allow_pickle=False)
        members[name] = content.getvalue()
        return {"array": name}
    if isinstance(value, Features):
        members[REFERENCE_FEATURES] = _as_tsv(value.table)
        return {"features": REFERENCE_FEATURES}
    if isinstance(value, (Form, *_RECORDS)):
        parts = {field.name: _encode(getattr(value, field.name), members) for field in fields(value)}
        return {"form": type(value).__name__, **parts}
    return [_encode(item, members) for item in value] if isinstance(value, tuple | list) else value


def _as_array(content: bytes) -> NDArray[Any]:
    """Unlike `np.load`, this copies nothing and never allocates what a header claims."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "biuf" or math.prod(max(1, length) for length in shape) > len(content) + limits.MAX_SAMPLES:
        raise ValueError(f"an array of {dtype} with shape {shape} is not what a model holds")
    return np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape, order="F" if fortran_order else "C")


def _as_tsv(table: pa.Table) -> bytes:
    """An apostrophe before text that starts like a formula, or with an apostrophe, keeps it inert and reversible."""
    content = io.BytesIO()
    csv.write_csv(_rewritten(table, r"^([=+\-@\t\r'])", r"'\1"), content, csv.WriteOptions(delimiter="\t"))
    return content.getvalue()


def _from_tsv(content: bytes, schema: pa.Schema) -> pa.Table:
    table = csv.read_csv(
        pa.BufferReader(content),
        parse_options=csv.ParseOptions(delimiter="\t", newlines_in_values=True),
        convert_options=csv.ConvertOptions(column_types=schema, include_columns=schema.names, null_values=[]),
    )
    return _rewritten(table, "^'", "").combine_chunks()


def _rewritten(table: pa.Table, pattern: str, replacement: str) -> pa.Table:
    def rewrite(texts: pa.ChunkedArray) -> pa.ChunkedArray:
        needed = texts.type == pa.string() and pc.any(pc.match_substring_regex(texts, pattern)).as_py()
        return pc.replace_substring_regex(texts, pattern, replacement, max_replacements=1) if needed else texts

    return pa.table([rewrite(column) for column in table.columns], schema=table.schema)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()

import hashlib
import io
import json
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pipelines import limits
from pipelines.archive import FORMAT_VERSION, load_model, save_model
from pipelines.data.features import Features
from pipelines.errors import InputError

KEPT = Path(__file__).with_name("archives")


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewritten(tmp_path, members, *, signed=True):
    if signed:
        sums = [
            f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in members.items() if name != "SHA256SUMS"
        ]
        members = {**members, "SHA256SUMS": "".join(sums)}
    with zipfile.ZipFile(tmp_path / "changed.zip", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return tmp_path / "changed.zip"


def npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


@pytest.fixture
def members():
    return members_of(KEPT / "format-1.zip")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_an_archive_of_each_format_still_gives_its_predictions(version, genorisk, tmp_path, read_rows):
    data = [KEPT / "people.vcf.gz", "--phenotypes", KEPT / "people.tsv"]
    assert genorisk("predict", KEPT / f"format-{version}.zip", *data, "--out", tmp_path).returncode == 0
    rows, expected = read_rows(tmp_path / "predictions.tsv"), read_rows(KEPT / f"format-{version}.tsv")
    assert [float(row["risk"]) for row in rows] == pytest.approx([float(row["risk"]) for row in expected], abs=1e-6)
    assert [row["flags"] for row in rows] == [row["flags"] for row in expected]


def test_loading_and_saving_gives_the_same_bytes_with_weights_stored(trained, tmp_path):
    save_model(trained.model, tmp_path / "again.zip")
    assert (tmp_path / "again.zip").read_bytes() == (trained.folder / "model.zip").read_bytes()
    with zipfile.ZipFile(tmp_path / "again.zip") as archive:
        assert {entry.compress_type for entry in archive.infolist() if ".npy" in entry.filename} == {zipfile.ZIP_STORED}


def test_any_text_round_trips_and_no_cell_is_a_formula(model_of, tmp_path):
    ids = ["=1+1", "'=x", "''", "@a", "-", "+1", "NA", "", "007", 'a"b', "a\tb", "a\nb", "\rx", "é "]
    save_model(model_of(Features.of(ids, "expression")), tmp_path / "model.zip")
    assert load_model(tmp_path / "model.zip").features.texts("id") == ids
    lines = members_of(tmp_path / "model.zip")["features.tsv"].split(b"\n")
    assert not [line for line in lines if line.lstrip(b'"').startswith((b"=", b"+", b"-", b"@", b"\r"))]


def test_a_change_to_any_member_is_noticed(members, tmp_path):
    for name in members.keys() - {"SHA256SUMS"}:
        with pytest.raises(InputError, match=f"wrong checksum for '{name}'"):
            load_model(rewritten(tmp_path, {**members, name: members[name] + b" "}, signed=False))
    with pytest.raises(InputError, match=r"does not list 'extra\.py'"):
        load_model(rewritten(tmp_path, {**members, "extra.py": b""}, signed=False))


def test_a_newer_format_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match=r"format version 99.*Upgrade genorisk"):
        load_model(rewritten(tmp_path, {"manifest.json": b'{"format_version": 99}'}, signed=False))


def test_the_size_limit_is_checked_before_inflating(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ARCHIVE_BYTES", 1000)
    monkeypatch.delattr(zipfile.ZipFile, "open")
    with pytest.raises(InputError, match="the limit is 1,000"):
        load_model(KEPT / "format-1.zip")


def test_a_pickled_array_is_refused(members, tmp_path):
    with pytest.raises(InputError, match="array of object"):
        load_model(rewritten(tmp_path, {**members, "arrays/1.npy": npy(np.array([{}], object))}))


def test_an_array_of_another_shape_is_refused_though_its_checksum_is_right(members, tmp_path):
    for name in [name for name in members if name.endswith(".npy")]:
        array = np.load(io.BytesIO(members[name]))
        with pytest.raises(InputError, match="not an intact"):
            load_model(rewritten(tmp_path, {**members, name: npy(array[:1] if len(array) > 1 else array[:0])}))


@pytest.mark.parametrize(
    "change",
    [
        {"threshold": 7},
        {"classes": ["a", "b", "c"]},
        {"covariates": []},
        {"forms": [{"form": "Popen", "args": "x"}]},
        {"feature_kind": "protein"},
        {"provenance": {"auc": float("nan")}},
    ],
    ids=lambda change: next(iter(change)),
)
def test_an_inconsistent_manifest_is_refused(members, tmp_path, change):
    manifest = json.dumps(json.loads(members["manifest.json"]) | change).encode()
    with pytest.raises(InputError, match=r"changed\.zip"):
        load_model(rewritten(tmp_path, {**members, "manifest.json": manifest}))


def test_weights_that_are_not_finite_are_refused(trained, tmp_path):
    scaling = replace(trained.model.forms[0], factor=trained.model.forms[0].factor * np.nan)
    save_model(replace(trained.model, forms=(scaling, *trained.model.forms[1:])), tmp_path / "model.zip")
    with pytest.raises(InputError, match="not finite"):
        load_model(tmp_path / "model.zip")


def test_a_missing_file_a_folder_and_an_empty_file_are_refused(tmp_path):
    (tmp_path / "empty.zip").touch()
    for path in (tmp_path / "absent.zip", tmp_path, tmp_path / "empty.zip"):
        with pytest.raises(InputError, match=r"model\.zip"):
            load_model(path)


def test_damaged_bytes_are_refused_or_change_nothing(tmp_path):
    original, random = (KEPT / "format-1.zip").read_bytes(), np.random.default_rng(0)
    save_model(load_model(KEPT / "format-1.zip"), tmp_path / "expected.zip")
    for trial in range(200):
        damaged = bytearray(original)
        # Half of the trials hit the zip's directory, at the end.
        damaged[-random.integers(1, 1500 if trial % 2 else len(original))] ^= 1 << random.integers(8)
        (tmp_path / "model.zip").write_bytes(damaged[: None if trial % 10 else random.integers(len(original))])
        with suppress(InputError):
            save_model(load_model(tmp_path / "model.zip"), tmp_path / "loaded.zip")
            assert (tmp_path / "loaded.zip").read_bytes() == (tmp_path / "expected.zip").read_bytes()


def test_edited_members_with_new_checksums_are_refused_or_give_probabilities(members, tmp_path):
    random, loaded = np.random.default_rng(0), 0
    for name in ["manifest.json", "features.tsv", "reference.tsv", "arrays/1.npy", "arrays/4.npy"] * 40:
        edited = bytearray(members[name])
        edited[random.integers(min(len(edited), 2500))] = random.choice(list(b'0189-e,"[{\t\n'))
        with suppress(InputError):
            model = load_model(rewritten(tmp_path, {**members, name: bytes(edited)}))
            inputs = np.ones((1, len(model.features) + len(model.covariates)), np.float32)
            probabilities = model.apply(inputs)[0].probabilities
            assert probabilities.sum() == pytest.approx(1)
            loaded += 1
    assert 0 < loaded < 200

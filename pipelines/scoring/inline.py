"""Scoring a few samples that are written out in a request."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, StrictFloat, model_validator

from pipelines.data.alleles import UNKNOWN_ALLELES, is_bases, reverse_complement, strand_of
from pipelines.data.covariates import code_values, covariate_gaps
from pipelines.data.expression_scale import require_training_scale
from pipelines.data.overlap import LOW_COVERAGE, MIN_OVERLAP
from pipelines.errors import InputError, some_of
from pipelines.evaluation.prevalence import Prevalence, at_prevalence
from pipelines.fitted.committee import NO_CALL, NO_CALL_TEXT
from pipelines.model import Model
from pipelines.schema import Fraction, Settings
from pipelines.scoring.inline_explanations import MAX_INLINE_CONTRIBUTORS, Explanation, explanations_of
from pipelines.threads import blocks

MAX_INLINE_SAMPLES = 1000
_CELLS_PER_BATCH = 1 << 21
_NO_CALL = frozenset({"", ".", "NA", "--", "00", "NN", "./.", ".|.", "-/-", "N/N", "N N", "0 0"})
_SEPARATORS = str.maketrans("/|", "  ")
_LARGEST_VALUE = 1e30

# Strict, so that "12" stays a pair of allele labels and true is no dosage.
_Value = Annotated[StrictFloat | str | None, Field(union_mode="left_to_right")]


class InlineSample(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str = Field("sample", max_length=1000)
    genotypes: dict[str, _Value] | None = None
    """By feature id or `chrom:pos:counted_allele:other_allele`: copies of the model's counted allele (0 to 2),
    letters such as "AG" or "A/AT", or an expression level. Null is a missing call."""
    values: list[float | None] | None = None
    """In place of `genotypes`: one number per feature, in the model's order."""
    covariates: dict[str, _Value] = Field(default_factory=dict)
    """Each covariate of the model, by name."""

    @model_validator(mode="after")
    def _features_are_given_once(self) -> Self:
        if self.genotypes is not None and self.values is not None:
            raise ValueError("give genotypes or values, not both")
        return self


class PredictRequest(Settings):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"samples": [{"id": "P1", "genotypes": {"rs1": "AG", "rs2": 2}, "covariates": {"age": 31}}]},
                {"samples": [{"id": "P2", "values": [1, None, 0]}]},
            ]
        }
    )

    samples: list[InlineSample] = Field(min_length=1, max_length=MAX_INLINE_SAMPLES)
    """For more, upload a dataset and submit a `predict` job."""
    min_overlap: Fraction = MIN_OVERLAP
    """Refuse a sample that lists a smaller share of the model's features."""
    prevalence: Prevalence | None = None
    """The share of cases among people like these, to which the risks and the threshold are moved."""
    explain: int = Field(0, ge=0, le=MAX_INLINE_CONTRIBUTORS)
    """List this many of each sample's largest contributions to its risk."""


class SamplePrediction(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    sample: str
    risk: float | None
    """The probability of being a case; for several classes, of the likeliest. Null for a bare polygenic score."""
    predicted: int | str | None
    """1 for a risk at or above the threshold, else 0; for several classes, the likeliest or "no call"."""
    likeliest: str | None
    """For several classes, the call before any no-call rule."""
    distance: float | None
    """Of a committee's vote from the nearest ideal one, if the model has a no-call rule."""
    probabilities: dict[str, float]
    score: float | None
    """A linear model's log-odds, or a PGS file's weighted sum."""
    anomaly: float | None
    """The reconstruction error, if the model is an autoencoder of the controls."""
    explanation: Explanation | None
    """If `explain` asked for one, and anything contributes."""
    coverage: float
    """The share of the model's features that had a value. The rest got the training mean."""
    flags: list[str]
    notes: list[str]


class PredictResponse(BaseModel):
    threshold: float
    predictions: list[SamplePrediction]


class Scorer:
    """Prepares a model once; `score` may then be called from any thread."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._ids = model.features.texts("id")
        self._has_dosages = model.features.kind == "variant"
        counted, other = model.features.texts("counted_allele"), model.features.texts("other_allele")
        self._alleles = [(first.upper(), second.upper()) for first, second in zip(counted, other, strict=True)]
        places = zip(model.features.texts("chrom"), model.features.positions.tolist(), counted, other, strict=True)
        self._column = {":".join(map(str, place)): column for column, place in enumerate(places) if place[1] > 0}
        repeats = Counter(self._ids)
        self._column |= {name: column for column, name in enumerate(self._ids) if repeats[name] == 1}

    def score(self, request: PredictRequest) -> PredictResponse:
        batches = blocks(len(request.samples), _CELLS_PER_BATCH // (len(self._ids) + 1) + 1)
        model = self._model if request.prevalence is None else at_prevalence(self._model, request.prevalence)
        answers = [answer for batch in batches for answer in self._predict(model, request, batch)]
        return PredictResponse(threshold=model.threshold, predictions=answers)

    def _predict(self, model: Model, request: PredictRequest, batch: slice) -> Iterator[SamplePrediction]:
        samples, min_overlap = request.samples[batch], request.min_overlap
        inputs = np.empty((len(samples), len(self._ids) + len(model.covariates)), np.float32)
        remarks = [self._fill(row, sample, min_overlap) for row, sample in zip(inputs, samples, strict=True)]
        if len(shown := model.scale_witnesses):
            require_training_scale(inputs[:, shown], model.means[shown], [sample.id for sample in samples])
        prediction, scores = model.apply(inputs)
        probabilities = prediction.probabilities
        explanations = explanations_of(model, inputs, request.explain) if request.explain else {}
        for row, (sample, (flags, notes)) in enumerate(zip(samples, remarks, strict=True)):
            coverage = 1 - np.count_nonzero(np.isnan(inputs[row])) / max(1, len(self._ids))
            called = int(prediction.predicted[row])
            name = NO_CALL_TEXT if called == NO_CALL else model.classes[called]
            by_class = dict(zip(model.classes, probabilities[row].tolist(), strict=True))
            yield SamplePrediction(
                sample=sample.id,
                risk=prediction.risk[row] if model.calibrated else None,
                predicted=(called if model.binary else name) if model.calibrated else None,
                likeliest=None if model.binary else model.classes[probabilities[row].argmax()],
                distance=None if prediction.distance is None else prediction.distance[row],
                probabilities=by_class if model.calibrated else {},
                score=None if scores is None else scores[row],
                anomaly=None if prediction.anomaly is None else prediction.anomaly[row],
                explanation=explanations.get(row),
                coverage=coverage,
                flags=[LOW_COVERAGE, *flags] if coverage < MIN_OVERLAP else flags,
                notes=notes,
            )

    def _fill(self, row: NDArray[np.float32], sample: InlineSample, min_overlap: float) -> tuple[list[str], list[str]]:
        """Write a sample's inputs into `row`; returns its covariates' flags, and notes."""
        columns, count = self._model.covariates, len(self._ids)
        covariates = {name: np.array([value], object) for name, value in sample.covariates.items()}
        try:
            row[:count], notes = self._values(sample, min_overlap)
            row[count:] = code_values(columns, covariates, 1)[0]
        except InputError as error:
            raise InputError(f"Sample {sample.id!r}: {error}") from None
        gaps, gap_notes = covariate_gaps(columns, covariates)
        return list(gaps), notes + gap_notes

    def _values(self, sample: InlineSample, min_overlap: float) -> tuple[NDArray[np.float64], list[str]]:
        notes: list[str] = []
        if sample.values is None:
            values, notes = self._by_id(sample.genotypes or {}, min_overlap)
        elif len(sample.values) == len(self._ids):
            values = np.array(sample.values, np.float64)
        else:
            raise InputError(
                f"{len(sample.values):,} values were given, and the model has {len(self._ids):,} features."
            )
        wrong = np.abs(values - 1) > (1 if self._has_dosages else _LARGEST_VALUE)
        if wrong.any():
            column = int(wrong.argmax())
            expected = "a dosage is from 0 to 2" if self._has_dosages else "that is too large"
            raise InputError(f"{self._ids[column]!r} is {values[column]:g}, but {expected}. Give null for no value.")
        return values, notes

    def _by_id(self, genotypes: dict[str, Any], min_overlap: float) -> tuple[NDArray[np.float64], list[str]]:
        given = dict(zip(map(self._column.get, genotypes), genotypes.values(), strict=True))
        given.pop(None, None)
        if len(given) < min_overlap * len(self._ids):
            lacking = some_of(name for column, name in enumerate(self._ids) if column not in given)
            raise InputError(
                f"only {len(given):,} of the model's {len(self._ids):,} features are given; it lacks {lacking}. "
                "Use the ids of the model's feature list, or lower min_overlap."
            )
        notes = []
        if ignored := len(genotypes) - len(given):
            notes.append(f"{ignored:,} entries were ignored: the model has no such feature, or it was given twice.")
        values = np.full(len(self._ids), np.nan)
        if str in set(map(type, given.values())):
            texts = {column: value for column, value in given.items() if isinstance(value, str)}
            given.update(self._read_texts(texts, notes))
        values[np.fromiter(given, np.int64, len(given))] = np.array(list(given.values()), np.float64)
        return values, notes

    def _read_texts(self, texts: dict[Any, str], notes: list[str]) -> dict[Any, float | None]:
        """Letters count on the strand that this sample's unambiguous SNPs show."""
        calls = {column: (text, self._alleles[column]) for column, text in texts.items()}
        repeats = Counter(calls.values())
        readings = {call: _read_call(*call) if self._has_dosages else (_number(call[0]),) * 2 for call in repeats}
        unreadable = {call for call, reading in readings.items() if reading == (None, None)}
        strand = strand_of(
            sum(repeats[call] for call, (_, flipped) in readings.items() if flipped is None and call not in unreadable),
            sum(repeats[call] for call, (direct, _) in readings.items() if direct is None and call not in unreadable),
        )
        dosages = {}
        for call, (direct, flipped) in readings.items():
            if direct is None or flipped is None or direct is flipped or direct == flipped:
                dosages[call] = flipped if direct is None else direct
            else:
                dosages[call] = {"mixed": None, "opposite": flipped}.get(strand, direct)
        if unreadable:
            names = [self._ids[column] for column, call in calls.items() if call in unreadable]
            notes.append(f"{len(names):,} values do not fit the model's alleles and are missing: {some_of(names)}.")
        if strand == "opposite":
            notes.append("The letters are on the other strand, and were complemented.")
        if strand == "mixed":
            notes.append("The letters are on both strands, so homozygous calls of A/T and C/G SNPs are missing.")
        return {column: dosages[call] for column, call in calls.items()}


def _number(text: str) -> float | None:
    try:
        return np.nan if text.strip().upper() in _NO_CALL else float(text)
    except ValueError:
        return None


def _read_call(text: str, alleles: tuple[str, str]) -> tuple[float | None, float | None]:
    """The dosage if `text` is on the model's strand, and if it is on the other; None where it does not fit."""
    text = text.strip().upper()
    called = text.translate(_SEPARATORS).split()
    if len(called) == 1 and len(text) <= 2 and max(map(len, alleles)) == 1:
        called = list(text) if len(text) == 2 else called * 2 * text.isalpha()
    counted, other = alleles

    def copies(pair: list[str]) -> float | None:
        fits = (other in UNKNOWN_ALLELES and all(map(is_bases, pair))) or set(pair) <= {counted, other}
        return pair.count(counted) if fits and len(pair) == 2 and counted not in UNKNOWN_ALLELES else None

    direct = None if text in _NO_CALL else copies(called)
    if direct is None and (number := _number(text)) is not None:
        return number, number
    is_snp = len(counted + other) == 2 and is_bases(counted + other)
    return direct, copies([reverse_complement(allele) for allele in called]) if is_snp else direct

"""The close of a training report: a methods paragraph, what only the authors can add, and provenance."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pipelines.findings import Finding, Row
from pipelines.report.risks import percent
from pipelines.split import groups_of
from pipelines.study import Study
from pipelines.summary import ranked_models, ranking_rows, with_interval

Json = Mapping[str, Any]

_LEARNERS = {
    "logistic": "ridge logistic regression",
    "classifier": "a feed-forward neural network",
    "interaction_network": "a feed-forward neural network",
    "stacked_autoencoder": "neural networks pretrained as stacked autoencoders",
    "mlp": "a multilayer perceptron with searched hyperparameters",
    "convnet": "a convolutional neural network",
    "committee": "a committee of neural networks on screened genes",
    "genotype_table": "genotype risk tables",
    "mdr": "multifactor dimensionality reduction",
    "svm": "a linear support vector machine",
    "lda": "shrunken linear discriminant analysis",
    "decision_tree": "a decision tree",
    "random_forest": "a random forest",
    "boosting": "gradient-boosted trees",
    "automl": "H2O AutoML",
    "anomaly": "an autoencoder of the controls, scored by its reconstruction error",
}
_STEPS = {
    "differential_expression": "a screen for differential expression",
    "epistasis": "a search for interacting variants",
    "jmi": "selection by joint mutual information",
    "l1": "selection by an L1-penalised linear classifier",
    "subtypes": "clustering of the cases into subtypes",
}
_BASELINES = {
    "covariates": "the covariates alone",
    "pcs": "principal components alone",
    "covariates+pcs": "covariates with principal components",
    "polygenic": "a score of marginal effects by clumping and thresholding",
}
_THRESHOLD_RULES = {"f1": "F1", "youden": "Youden's index", "accuracy": "accuracy"}
_FOR_THE_AUTHORS = {
    "Purpose": "The setting, intended use, users and target population, and the models that exist already.",
    "Participants": "Source, design, centres, dates, eligibility, treatments, ages, and whom they represent.",
    "Ancestry": "Each group's, and how it was defined.",
    "Outcome": "Its definition, time horizon and ascertainment; who assessed it, and whether blind to the predictors.",
    "Assay": "The platform, genome build, imputation panel, and any processing before these files.",
    "Covariates": "Why each was chosen, how and when it was measured, and why values are missing.",
    "Sample size": "How it was arrived at, and why it is enough.",
    "Fairness": "Known inequalities between groups, whether all were measured alike, and what was done about it.",
    "Choices": "Why this kind of model, threshold and any balancing of the classes.",
    "Other runs": "Any other recipe, seed or setting tried on these data: choosing among runs spends the test rows.",
    "Variance explained": "On the liability scale, if the population's prevalence is known.",
    "External validation": "Results in an independent cohort (see genorisk predict), how it differs, and any updating.",
    "Interpretation": "The results beside earlier studies; limitations, limits to generalising, and next steps.",
    "Use in practice": "Clinical utility, the expertise that users need, and what to do with a poor or flagged sample.",
    "Ethics": "Approval and consent, funding, conflicts of interest, and any involvement of patients or the public.",
    "Openness": "Protocol, registration, and access to the data, code and model, as through the PGS Catalog.",
}


def closing_sections(study: Study, metrics: Json, provenance: Json) -> list[Finding]:
    guidelines = (
        "This report has the participant counts, analysis, performance, calibration, subgroups and model that "
        "TRIPOD+AI and PRS-RS ask for. They also ask for these, which it lacks."
    )
    sentences = [
        *_data(study, provenance),
        *_design(study, provenance["request"]),
        *_fitting(study, metrics, provenance["recipe"]),
        *_evaluation(study, metrics),
    ]
    to_add = [{"item": item, "what to state": text} for item, text in _FOR_THE_AUTHORS.items()]
    return [
        Finding("For the authors to add", guidelines, to_add),
        Finding("Methods", " ".join(" ".join(sentences).split())),
        Finding("Provenance", "The same is in the manifest of model.zip.", _provenance_table(provenance)),
    ]


def _listed(items: Iterable[str]) -> str:
    *first, last = dict.fromkeys(items)
    return f"{', '.join(first)} and {last}" if first else last


def _data(study: Study, provenance: Json) -> Iterable[str]:
    data, analysed, cohort = provenance["data"], provenance["analysed"], study.subjects.cohort
    genotypes = cohort.features.kind == "variant"
    yield (
        f"We developed and internally validated a prediction model with genorisk {provenance['versions']['genorisk']} "
        f"(recipe {study.recipe.name}, seed {provenance['request']['seed']}), from {data['features']:,} "
        f"{'variants' if genotypes else 'expression levels'} in {data['samples']:,} samples."
    )
    counts = _listed(
        f"{count:,} {name}{'s' * study.subjects.binary}" for name, count in reversed(analysed["classes"].items())
    )
    checks = f" and passed sample quality control (profile {study.recipe.qc.profile})" if genotypes else ""
    yield f"Of these, {analysed['samples']:,} had a known outcome{checks} and were analysed: {counts}."
    if cohort.covariates:
        yield f"The covariates were {_listed(cohort.covariates)}; a missing value got the training mean."


def _design(study: Study, request: Json) -> Iterable[str]:
    trials, groups = study.trials[study.best], groups_of(study.subjects)
    split, searched = trials[0].split, study.recipe.searches
    how = f"as given in the column {request['fold_column']}" if request["fold_column"] else "stratified by outcome"
    if study.folds:
        share = np.mean([len(trial.split.validation) / len(trial.split.inner) for trial in trials])
        validation = "" if searched else f", with {share:.0%} of its remaining samples set aside for validation"
        yield (
            f"Performance was estimated by {study.folds}-fold cross-validation, {how}. The whole procedure was "
            f"repeated for each fold{validation}, and once more without a test fold for the final model."
        )
    else:
        rest = (
            f"{len(split.inner):,} for training"
            if searched
            else f"{len(split.train):,} for training, {len(split.validation):,} for validation"
        )
        yield f"Samples were divided, {how}, into {rest} and {len(split.test):,} for testing."
    if (count := len(np.unique(groups))) < len(groups):
        divided = any(np.isin(groups[trial.split.test], groups[trial.split.inner]).any() for trial in trials)
        fate = "some of which had members on both sides of a test split" if divided else "which no test split divided"
        yield f"Related or otherwise grouped samples formed {count:,} groups, {fate}."


def _step(step: Json, *, genotypes: bool) -> str | None:
    """None if it changed nothing."""
    match step:
        case {"kind": "variant_qc"}:
            return "variant quality control" if genotypes else None
        case {"kind": "log_transform", "log": log}:
            return None if genotypes or not log else "log transformation" + " of any unlogged levels" * (log == "auto")
        case {"kind": "balance", "balanced": balanced}:
            return "undersampling to equal classes" if balanced else None
        case {"kind": "call_quality"}:
            return None
        case {"kind": "association"}:
            adjusted = {"auto": "any principal components that stood out from noise", 0: ""}.get(
                step["pcs"], f"{step['pcs']} principal components"
            )
            details = [
                f"p below {', '.join(format(limit, 'g') for limit in step['thresholds'])}",
                f"at most {step['max_variants']:,} features",
                *[f"adjusted for {adjusted}"] * bool(adjusted and genotypes),
                *[f"clumped at r2 {step['clump_r2']:g} within {step['clump_kb']:g} kb"] * (step["clump_r2"] < 1),
            ]
            return f"selection by logistic association ({'; '.join(details)})"
    return _STEPS.get(step["kind"], step["kind"])


def _fitting(study: Study, metrics: Json, recipe: Json) -> Iterable[str]:
    genotypes = study.subjects.cohort.features.kind == "variant"
    steps = [text for step in recipe["steps"] if (text := _step(step, genotypes=genotypes))]
    yield f"On training samples only, we carried out {_listed([*steps, 'imputation', 'scaling'])}."
    in_folds = ranking_rows(metrics) == "inner"
    rows = "out-of-fold predictions" if in_folds else "validation samples"
    if study.recipe.searches:
        names = [name for name, trials in study.trials.items() if trials[0].name == name and not trials[0].baseline]
        candidates = f"The candidates were {_listed(names)}. " if names else ""
        where = "in inner folds of the training samples that repeated all selection" if in_folds else f"on {rows}"
        yield f"{candidates}Models were tuned and ranked {where}."
    else:
        learners = _listed(_LEARNERS.get(learner["kind"], learner["kind"]) for learner in recipe["learners"])
        yield f"We fitted {learners}, and chose the candidate with the highest validation AUC."
    baselines = [_BASELINES[model["baseline"]] for model in metrics["models"] if model["baseline"]]
    if baselines:
        yield f"The baselines were {_listed(baselines)}."
    yield (
        f"Probabilities were calibrated by one scale factor on the log-odds, fitted on {rows}."
        if study.recipe.calibrate
        else "Probabilities were not recalibrated."
    )
    if study.subjects.binary:
        yield f"The threshold maximised {_THRESHOLD_RULES[study.recipe.threshold_rule]} on {rows}."
    if prevalence := metrics["prevalence"]:
        yield f"Risks were then adjusted by Bayes' rule to a prevalence of {percent(prevalence['stated'])}."
    beside = " beside the covariates" if study.model.covariates else ""
    yield f"The final model ({study.model.name}) reads {len(study.model.features):,} features{beside}."


def _evaluation(study: Study, metrics: Json) -> Iterable[str]:
    test, calibration = ranked_models(metrics)[0]["test"], metrics["calibration"]
    paired = " and with each baseline by DeLong's paired test" if metrics["verdict"]["comparisons"] else ""
    folds = ", ranking within folds and doubling the variance for their shared training samples" if study.folds else ""
    yield (
        f"The AUC was compared with chance by a rank test{paired}, allowing for groups{folds}. "
        "95% intervals are from 1,000 bootstrap draws for the AUC, and of the Wald kind for calibration."
    )
    if columns := [row["column"] for row in metrics["subgroups"]]:
        yield f"Performance was also assessed by {_listed(columns)}."
    results = [
        f"the {'' if study.subjects.binary else 'mean one-against-rest '}AUC was {with_interval(test, 'auc')}",
        *(
            f"the calibration {name} {with_interval(calibration, name, '.2f')}"
            for name in ("slope", "intercept")
            if calibration[name] is not None
        ),
        f"the Brier score {calibration['brier']:.3f}",
    ]
    yield f"On {test['n']:,} test samples, {_listed(results)}."
    if rival := metrics["verdict"]["best_baseline"]:
        low, high = rival["interval"]
        yield (
            f"The AUC of {metrics['verdict']['model']} differed from that of the best baseline ({rival['name']}) by "
            f"{rival['difference']:+.3f} [{low:+.3f}, {high:+.3f}]."
        )


def _provenance_table(provenance: Json) -> list[Row]:
    """A row per setting, so that two reports can be compared by eye."""
    recipe = {key: value for key, value in provenance["recipe"].items() if key not in {"departures", "paper"}}
    parts = {
        f"{kind}: {item['kind']} ({at})": item
        for kind in ("steps", "learners")
        for at, item in enumerate(recipe.pop(kind), 1)
    }
    return [
        {
            "part": part,
            "item": item,
            "value": value if isinstance(value, str) else json.dumps(value, ensure_ascii=False),
        }
        for part, items in {**provenance, "recipe": {**recipe, **parts}}.items()
        for item, value in items.items()
        if value not in (None, [], "")
    ]

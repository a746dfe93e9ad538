import numpy as np

from pipelines.data.cohort import as_texts
from pipelines.data.covariates import CovariateColumn
from pipelines.data.dataset import Dataset, Trait
from pipelines.data.features import Features
from pipelines.model import Model
from pipelines.scoring.roles import subjects_for


def test_sex_is_read_in_the_coding_of_training_and_zero_is_unknown(small_dataset):
    model = Model("m", Features.of([]), np.empty(0), (CovariateColumn("sex", None, 1.5, 0.5),), (), ("control", "case"))
    traits = {"sex": Trait(as_texts(["M", "female", "2", "0"]), "new.tsv")}
    dataset = Dataset(small_dataset.cohort.take_rows(slice(4)), traits)
    np.testing.assert_array_equal(subjects_for(model, dataset).cohort.covariates["sex"], [1, 2, 2, np.nan])

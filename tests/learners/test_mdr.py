import numpy as np

from pipelines.data.cohort import Cohort, Samples
from pipelines.data.features import Features
from pipelines.data.matrix import PackedMatrix
from pipelines.data.training import Training
from pipelines.learners.mdr import Mdr
from pipelines.runtime import Runtime


def test_the_pair_is_found_when_the_training_rows_are_one_family():
    dosages = np.random.default_rng(0).binomial(2, 0.5, (200, 20)).astype(float)
    labels = ((dosages[:, 7] == 1) ^ (dosages[:, 12] == 1)).astype(np.int8)
    samples, features = Samples.of([f"s{row}" for row in range(200)]), Features.of([f"v{n:02}" for n in range(20)])
    cohort = Cohort(samples, features, PackedMatrix.from_dosages(dosages))
    training = Training(cohort, labels, np.zeros(200, np.int64), cohort, labels, 0)
    assert Mdr(order=2).fit(training, Runtime())[0].columns == [7, 12]

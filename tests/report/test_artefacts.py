import numpy as np

from pipelines.artefacts import OWN, Arm
from pipelines.evaluation.metrics import Scored
from pipelines.report.artefacts import chromosomes_section


def test_folds_that_differ_only_in_their_case_rates_do_not_beat_chance():
    def fold(share, first):
        labels, risk = (np.arange(100) < 100 * share).astype(np.int8), np.full(100, share)
        return Scored(labels, np.column_stack([1 - risk, risk]), labels, first + np.arange(100))

    arm = Arm(OWN, "constant", 10, 10, [fold(0.2, 0), fold(0.8, 100)])
    (row,) = chromosomes_section([arm], ["1"], ["2"]).table
    assert row["auc_low"] > 0.5 and not row["beats_chance"]

"""What is left out before any genotype is read: named samples, and variants without a place."""

from fnmatch import fnmatchcase

import numpy as np
from numpy.typing import NDArray

from pipelines.data.cohort import Samples
from pipelines.data.features import Features, Inheritance
from pipelines.errors import InputError, some_of
from pipelines.qc.ledger import HEAVY_LOSS, Check
from pipelines.qc.settings import SampleQc


def named_samples(samples: Samples, settings: SampleQc) -> NDArray[np.bool_]:
    """A name that fits nobody is refused: a typing error would leave a control in the study."""
    named = set(settings.exclude)
    if unknown := sorted(named - set(samples.id)):
        raise InputError(f"exclude: there is no sample {some_of(unknown)}. The ids look like {some_of(samples.id)}.")
    for pattern in settings.exclude_pattern:
        if not (matches := [sample for sample in samples.id if fnmatchcase(sample, pattern)]):
            raise InputError(
                f"exclude_pattern: {pattern!r} matches no whole id; * stands for any text. "
                f"The ids look like {some_of(samples.id)}."
            )
        named.update(matches)
    return np.array([sample in named for sample in samples.id], np.bool_)


def check_places(features: Features, settings: SampleQc) -> Check:
    lacks_position = (features.positions <= 0) & (features.positions > 0).any()
    unplaced = np.flatnonzero((features.inheritance == Inheritance.UNPLACED) | lacks_position)
    by_default = settings.to_the_letter or (settings.profile == "safe" and len(unplaced) <= HEAVY_LOSS * len(features))
    if len(unplaced) == len(features):
        reason = "no variant has a place"
    elif settings.drop_unplaced or (settings.drop_unplaced is None and by_default):
        return Check("variant", "unplaced", unplaced, len(features) - len(unplaced), "chromosome 0, or no position")
    else:
        reason = f"{len(unplaced):,} variants without a place are kept (drop_unplaced)"
    return Check("variant", "unplaced", unplaced[:0], len(features), reason, applied=False)

"""How a variant's fit ended, and when the Wald test is given up. Shared by both logistic kernels."""

WALD, SCORE, LIKELIHOOD_RATIO, FIRTH, MONOMORPHIC, NO_CALLS, COLLINEAR, NOT_CONVERGED = range(8)
TESTS = ("wald", "score", "lrt", "firth", "none", "none", "none", "none")
STATUSES = ("ok", "ok", "near_separation", "separation", "monomorphic", "no_calls", "collinear", "not_converged")

# Near separation the standard error outgrows the estimate (Hauck and Donner 1977). The Wald statistic
# counts as collapsed when the likelihood ratio's exceeds COLLAPSE_FACTOR times it by COLLAPSE_GAP.
COLLAPSE_FACTOR = 1.5
COLLAPSE_GAP = 10.0
LARGE_EFFECT = 2.0
"""No collapse is looked for unless the log odds differ by this much between the extreme values."""

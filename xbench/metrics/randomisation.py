"""Does an explanation change when the model's weights do? (Adebayo et al. 2018)"""

from __future__ import annotations

import numpy as np
from scipy.stats import spearmanr

from xbench.metrics.case import Case, Score, Undefined


def randomisation(case: Case, randomised: np.ndarray) -> Score:
    """Spearman's correlation, by absolute score, with the explanation of a random model.

    Scores that stay the same get 1, even constant ones. Scores that become constant, or cease to
    be, have changed, and get 0.
    """
    before, after = (np.abs(scores[case.item.eligible]) for scores in (case.scores, randomised))
    if len(before) < 2:
        raise Undefined("the text has only one token")
    constant = [np.ptp(scores) == 0 for scores in (before, after)]
    if all(constant) or np.array_equal(before, after):
        return Score(1.0)
    return Score(0.0 if any(constant) else float(spearmanr(before, after).statistic))

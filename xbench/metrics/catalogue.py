"""Every metric, with its direction and what it is computed from. Imports nothing heavy."""

from __future__ import annotations

import importlib
from dataclasses import dataclass
from typing import Any, Literal

from xbench.errors import unknown
from xbench.kinds import KINDS, Kind

# Raise it whenever a metric's value changes, so that stored scores are not served.
SCORING_VERSION = 1

Unit = Literal[
    "perturbation",  # (model, case, protocol) -> Plan
    "example",  # (case, protocol) -> Score
    "model",  # (model, cases) -> [Score], the same for every explainer
    "pair",  # SeqPG's two-segment inputs
    "batch",  # a fixed partition of the examples
    "students",  # models trained on the task's fitting data
    "counts",  # pooled over all examples
]


@dataclass(frozen=True)
class Metric:
    description: str
    # `module:function` inside xbench.metrics.
    location: str
    unit: Unit
    # None for a metric that only describes.
    higher_is_better: bool | None
    needs: Literal["labels", "rationales", "limits"] | None = None
    # Metrics that are computed whenever this one is, to compare it with.
    controls: tuple[str, ...] = ()
    kinds: tuple[Kind, ...] = KINDS
    # False for a score of the model or the task, which is filed under every explainer.
    of_explanations: bool = True
    # The metric that gives this one's exact mean over all rankings, which `random` is then given.
    expectation: str | None = None

    @property
    def function(self) -> Any:
        module, name = self.location.split(":")
        return getattr(importlib.import_module(f"xbench.metrics.{module}"), name)


def _faithfulness(name: str, description: str, higher_is_better: bool) -> dict[str, Metric]:
    return {name: Metric(description, f"faithfulness:{name}", "perturbation", higher_is_better)}


def _naopc(name: str, description: str, higher_is_better: bool) -> dict[str, Metric]:
    return {name: Metric(description, f"naopc:{name}", "perturbation", higher_is_better, "limits")}


def _plausibility(name: str, description: str) -> dict[str, Metric]:
    return {name: Metric(description, f"plausibility:{name}", "example", True, "rationales")}


def _of_model(
    description: str,
    location: str,
    unit: Unit,
    higher_is_better: bool,
    kinds: tuple[Kind, ...] = KINDS,
    **others: Any,
) -> Metric:
    return Metric(
        description, location, unit, higher_is_better, kinds=kinds, of_explanations=False, **others
    )


_WITH_CLASSES: tuple[Kind, ...] = ("classifier", "prompted")
_TEACHERS: tuple[Kind, ...] = (*_WITH_CLASSES, "span")

METRICS = {
    **_faithfulness("comprehensiveness", "Drop in probability without the top tokens.", True),
    **_faithfulness("sufficiency", "Drop in probability with only the top tokens.", False),
    **_faithfulness("aopc_comprehensiveness", "Comprehensiveness over several sizes.", True),
    **_faithfulness("aopc_sufficiency", "Sufficiency over several sizes.", False),
    **_faithfulness("log_odds", "Change in log-probability with the top tokens masked.", False),
    **_faithfulness("normalised_comprehensiveness", "Scaled by the empty input's drop.", True),
    **_faithfulness("normalised_sufficiency", "Scaled likewise, and reversed.", True),
    **_naopc("naopc_comprehensiveness", "AOPC between the worst and best ordering's.", True),
    **_naopc("naopc_sufficiency", "The same, masking the lowest scores first.", False),
    **_faithfulness("tau_loo", "Rank correlation with leave-one-out drops.", True),
    "seqpg": Metric(
        "Share of positive score in the right one of two texts.",
        "seqpg:share",
        "pair",
        True,
        "labels",
        kinds=("classifier",),
    ),
    "mrr": Metric(
        "Reciprocal of the best rank of any evidence token.",
        "mrr:mrr",
        "example",
        True,
        "rationales",
        controls=("mrr_random",),
        expectation="mrr_random",
    ),
    "mrr_random": Metric(
        "The exact mean MRR of a random ranking: the floor.",
        "mrr:random_floor",
        "example",
        None,
        "rationales",
        of_explanations=False,
    ),
    **_plausibility("plausibility_auc", "ROC AUC against the rationale."),
    **_plausibility("plausibility_ap", "Average precision against the rationale."),
    **_plausibility("plausibility_auprc", "Trapezoidal area under the precision-recall curve."),
    **_plausibility("recall_at_k", "Marked share of the top k, with k the rationale's size."),
    **_plausibility("token_f1", "F1 of the top tokens against the rationale."),
    **_plausibility("token_iou", "Their intersection over union."),
    **_plausibility("iou_f1", "F1 over spans that overlap a marked span by half."),
    "consistency": Metric(
        "Whether inputs with similar states get similar explanations.",
        "consistency:consistency",
        "batch",
        True,
        controls=("consistency_uniform",),
    ),
    "consistency_uniform": Metric(
        "The consistency of equal scores: what word overlap alone earns.",
        "consistency:uniform_control",
        "batch",
        None,
    ),
    "simulatability": Metric(
        "How often a student taught with the explanations agrees with the model.",
        "simulatability:agreement",
        "students",
        True,
        controls=("simulatability_none", "simulatability_random"),
        kinds=_TEACHERS,
    ),
    "simulatability_none": Metric(
        "The same for students taught without explanations.",
        "simulatability:agreement",
        "students",
        None,
        kinds=_TEACHERS,
    ),
    "simulatability_random": Metric(
        "The same for students taught with random ones.",
        "simulatability:agreement",
        "students",
        None,
        kinds=_TEACHERS,
    ),
    "important_token_aopc": Metric(
        "Mean share of tokens above each of nine thresholds.",
        "spread:important_token_aopc",
        "example",
        None,
    ),
    "entropy": Metric("How spread out the scores are, in nats.", "spread:entropy", "example", None),
    "accuracy": _of_model(
        "The model's accuracy.", "task_scores:accuracy", "example", True, needs="labels"
    ),
    "macro_f1": _of_model(
        "The model's macro-F1.",
        "task_scores:macro_f1",
        "counts",
        True,
        _WITH_CLASSES,
        needs="labels",
    ),
    "probability_gap": _of_model(
        "The model's P(target) less P(foil).",
        "language:probability_gap",
        "model",
        True,
        ("next-token",),
        needs="labels",
    ),
    "perplexity": _of_model(
        "The model's perplexity on the texts.",
        "language:perplexity",
        "model",
        False,
        ("next-token",),
        controls=("loss",),
    ),
    "loss": _of_model(
        "Its logarithm: the mean loss per token, in nats.",
        "language:loss",
        "model",
        False,
        ("next-token",),
    ),
    "exact_match": _of_model(
        "Whether the model's answer is a gold one.",
        "answers:exact_match",
        "example",
        True,
        ("span",),
        needs="labels",
    ),
    "f1": _of_model(
        "The F1 of its words against the best gold answer.",
        "answers:f1",
        "example",
        True,
        ("span",),
        needs="labels",
    ),
}

ALIASES = {
    "comp": "comprehensiveness",
    "suff": "sufficiency",
    "aopc_comp": "aopc_comprehensiveness",
    "aopc_suff": "aopc_sufficiency",
}


def spelt_out(typed: str) -> str:
    name = typed.strip().lower().replace("-", "_")
    return ALIASES.get(name, name)


def metric_name(typed: str) -> str:
    name = spelt_out(typed)
    if name not in METRICS:
        raise unknown("metric", typed, METRICS, "See: xbench list metrics")
    return name

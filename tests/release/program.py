"""A user's program, which uses what the manual of the release taught. It prints JSON."""

import json
import sys
from types import ModuleType

import my
import numpy as np
import pandas as pd
import transformers

import xbench
from xbench.metrics.case import Case, Score, Undefined
from xbench.metrics.catalogue import METRICS, Metric
from xbench.metrics.erasure import Plan
from xbench.metrics.protocol import Protocol, load_protocol
from xbench.testing import assert_no_regression


def peak_share(case: Case, protocol: Protocol) -> Score:
    mass = np.abs(case.scores[case.item.eligible])
    if not mass.any():
        raise Undefined("every score is zero")
    return Score(float(mass.max() / mass.sum()))


def peak_log_odds(model, case: Case, protocol: Protocol) -> Plan:
    row, peak = case.item.row, np.arange(len(case.item)) == case.scores.argmax()
    return Plan([row, row.without(peak)], lambda log_p: Score(float(log_p[1] - log_p[0])))


sys.modules["xbench.metrics.peak"] = peak = ModuleType("peak")
peak.peak_share, peak.peak_log_odds = peak_share, peak_log_odds
METRICS["peak_share"] = Metric("The top token's share.", "peak:peak_share", "example", None)
METRICS["peak_log_odds"] = Metric("Without it.", "peak:peak_log_odds", "perturbation", False)

model = transformers.AutoModelForSequenceClassification.from_pretrained("classifier")
tokenizer = transformers.AutoTokenizer.from_pretrained("classifier")
reviews = pd.DataFrame({"review": ["a warm , funny film", "the soup was cold ."], "label": [1, 0]})
results = xbench.run(
    explainer=["ixg", "random", my.saliency],
    task=reviews,
    columns={"text": "review"},
    model=model,
    tokenizer=tokenizer,
    metric=["comp", "peak_share", "peak_log_odds"],
    seed=[0, 1],
    device="cpu",
    out="from-python",
)
assert_no_regression("from-python", floors={"ixg/comprehensiveness": -1})
try:
    xbench.explain("no-such-method", "classifier", "great")
except xbench.UsageError:
    refused = True

explained = [
    xbench.explain("ig:steps=4", "classifier", "the soup was cold", target="positive"),
    xbench.explain("ixg", "language-model", "the soup was", target="cold", foil="warm"),
    xbench.explain("ixg", "language-model", "the soup was cold", task="prompted.yaml"),
    xbench.explain(my.saliency, "answerer", "was the soup cold", text_pair="the soup was warm"),
    xbench.explain("bcos", "bcos", "the soup was cold"),
]
fields = "tokens input_ids scores target target_name logits eligible layer_scores kind focus"
timed = ("seconds", "fit_seconds")
report = {
    "rows": [{k: v for k, v in row.items() if k not in timed} for row in results.rows()],
    "stored rows": xbench.load("results").rows(),
    "explained": [{name: getattr(one, name) for name in fields.split()} for one in explained],
    "refused": refused,
    "fractions": load_protocol("standard").aopc.fractions,
    "score columns": dict.fromkeys(results.scores.columns),
    "attribution columns": dict.fromkeys(results.attributions.columns),
}
print(json.dumps(report, separators=(",", ":")))

"""What every bundled explainer promises, on a tiny model of every kind and family."""

import copy
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import tiny
import torch

from xbench import UsageError, catalogue
from xbench.explainers.calling import call
from xbench.explainers.fitting import Fitting
from xbench.explainers.resolve import resolve
from xbench.models import bcos

BRIEF = "steps=2,batch=2,checks=1,selection_rows=2"
SETTINGS = {
    **dict.fromkeys(["ig", "ig-fast"], "steps=3"),
    **dict.fromkeys(["lime", "lime-fast", "shap", "shap-fast"], "samples=20"),
    "best-of-random": "candidates=2",
    **dict.fromkeys(["shapley-sampling", "smoothgrad", "gradient-shap"], "samples=2"),
    "partition-shap": "samples=12",
    "aml": BRIEF,
    "aml-budget": BRIEF,
    "aml-full": f"{BRIEF},trials=2",
    **dict.fromkeys(["faml", "faml-by-loss"], f"{BRIEF},candidates=2"),
    "ivra": "batch=2,checks=1",
    "smat": "batch=2,checks=1,epochs=1",
}
ALL = ("classifier", "prompted", "next-token", "span", "multi-label", "regression", "token")
ALL += ("generation",)
WHOLE_TEXT = ("classifier", "multi-label", "regression")
# The kinds of model that an explainer serves, if not all.
ONLY = {
    **dict.fromkeys(["decompx", "decompx-norm", "decompx-bias-token"], WHOLE_TEXT),
    **dict.fromkeys(["alti", "globenc"], (*WHOLE_TEXT, "span", "token")),
    **dict.fromkeys(["logit", "alti-logit"], ("next-token",)),
    **dict.fromkeys(["ivra", "smat"], ("classifier", "prompted", "span")),
    **dict.fromkeys(
        ["aml", "aml-budget", "aml-full", "faml", "faml-by-loss"],
        ("classifier", "prompted", "span", "token"),
    ),
    **dict.fromkeys(
        ["lime-fast", "shap-fast"], (*WHOLE_TEXT, "prompted", "next-token", "generation")
    ),
    **dict.fromkeys(["rollout", "grad-attention", "best-of-random"], ALL[:-1]),
    **dict.fromkeys(["leave-one-out", "contextcite", "at2", "overlap"], ("generation",)),
    "predicted-span": ("span",),
    "entity": ("token",),
    **dict.fromkeys(["bcos", "bcos-folded"], ("classifier", "next-token")),
}
# Which families an explainer with each need is refused on.
REFUSED = {
    "decomposition": {"modernbert", "deberta-v2", "gpt2", "llama"},
    "propagation": {"deberta-v2"},
    "projections": {"deberta-v2"},
    "bcos": {"electra", "modernbert", "deberta-v2"},
}
MODELS = [(kind, family) for kind, (_, families) in tiny.KINDS.items() for family in families]
MODELS.append(("classifier", "single-logit"))
# These reach the model in the same way as another preset does, such as ig, aml or shap-fast.
VARIANTS = {"ig-fast", "aml-budget", "aml-full", "faml", "decompx-norm", "predicted-span", "sig"}
VARIANTS |= {"lime", "lime-fast", "shap", "shapley-sampling", "best-of-random", "faml-by-loss"}
VARIANTS |= {"first", "last", "longest", "cp-lrp", "smoothgrad", "gradient-shap", "partition-shap"}
# These serve none of the models here, so one refusal for each kind will do.
VARIANTS |= {"entity", "leave-one-out", "contextcite", "at2", "overlap"}
# Between them, the two prompted models meet label words of one token and of several.
PROMPTS = {"llama": tiny.PROMPT | {"label_words": {"negative": "not good", "positive": "good"}}}


def method_of(explainer, model, folder):
    explainer.check(model)
    if not explainer.fits:
        return partial(explainer.method, **explainer.settings)
    examples = tuple(tiny.examples(model))
    return explainer.method.fit(model, Fitting(examples[:3], examples[3:], 0, folder))


def fingerprint(module):
    """Everything about a module that an explainer could leave changed."""
    return [
        module.config._attn_implementation,
        [(w.requires_grad, w.grad, w.detach().sum().item()) for w in module.parameters()],
        [
            (type(m), m.training, "forward" in vars(m), len(m._backward_hooks))
            for m in module.modules()
        ],
    ]


def outputs(module, item):
    """The first thing that transformers returns, whatever the head."""
    return module.eval()(torch.from_numpy(item.row.ids)[None])[0]


def test_the_list_shows_a_presets_own_settings_and_not_those_that_it_overrides(cli):
    listed = "".join(cli("list", "explainers")[1].split())
    own = listed.partition("LIMEonfewersamples")[2].partition("]")[0]
    assert "candidates=24" in own


def test_the_listing_shows_which_pairings_work(cli):
    listed = {
        entry["name"]: set(entry["kinds"]) for entry in cli("list", "explainers", "--json")[1]
    }
    assert listed == {name: set(ONLY.get(name, ALL)) for name in listed}
    lines = [line.split() for line in cli("list", "explainers")[1].splitlines()]
    assert [*ALL] in lines and ["logit", "no", "no", "yes", *["no"] * 5] in lines


def pairings():
    """Every preset meets every kind. Each family meets each mechanism, through one preset."""
    of_each_kind = {kind: (kind, family) for kind, family in reversed(MODELS)}.values()
    for name in catalogue.entries("explainers"):
        for kind, family in of_each_kind if name in VARIANTS else MODELS:
            # The quick tests take one family of each kind, and the slow ones all the others.
            marks = () if (kind, family) in of_each_kind else pytest.mark.slow
            yield pytest.param(name, kind, family, marks=marks)


@pytest.mark.parametrize(("name", "kind", "family"), list(pairings()))
def test_contract(name, kind, family, tmp_path, tiny_folder):
    options = {"labels": ("score",)} if family == "single-logit" else {}
    family = "bert" if options else family
    settings = SETTINGS.get(name, "")
    if "aml" in name and family in tiny.DECODERS:
        settings += f",backbone={tiny_folder}"
    if name == "smat":
        settings += f",student={tiny_folder}"
    explainer = resolve(f"{name}:{settings}" if settings else name)
    module = tiny.module(family, kind=kind, **options).train()
    wrong_kind = kind not in ONLY.get(name, tiny.KINDS)
    refused = wrong_kind or any(family in REFUSED.get(need, ()) for need in explainer.preset.needs)
    if name == "bcos" and not refused:
        bcos.convert(module, b=1.5)
    before, untouched = fingerprint(module), copy.deepcopy(module)
    model = tiny.wrap(module, kind, PROMPTS.get(family, tiny.PROMPT))
    if refused:
        reason = "it is for .*, not " if wrong_kind else r"\w+"
        with pytest.raises(UsageError, match=rf"cannot explain .*\({family}\): {reason}"):
            explainer.check(model)
        return

    pairs = tiny.PAIRS[:1] if kind in ("classifier", "span") else []
    long = "soup " * (38 if family in tiny.DECODERS else 50)
    generator = torch.get_rng_state()
    with model.session():
        inputs = tiny.inputs(model, [*tiny.TEXTS[:3], *pairs, long])
        method = method_of(explainer, model, tmp_path)
        together = call(method, model, inputs)
        backwards = call(method, model, inputs[::-1])[::-1]
        alone = [call(method, model, [item])[0] for item in inputs]
        reseeded = call(method, model, [replace(inputs[1], seed=99)])[0]

    for item, *results in zip(inputs, together, backwards, alone, strict=True):
        scores = np.array([result.scores for result in results])
        assert scores.shape == (3, len(item)) and np.isfinite(scores).all()
        assert scores.any() and (explainer.preset.signed or (scores >= 0).all())
        tolerance = 1e-4 * max(1, np.abs(scores).max())
        np.testing.assert_allclose(scores[:2], scores[[2, 2]], atol=tolerance)
    if not explainer.preset.seeded:
        np.testing.assert_array_equal(reseeded.scores, alone[1].scores)

    assert torch.equal(torch.get_rng_state(), generator)
    assert fingerprint(module) == before
    assert torch.equal(outputs(module, inputs[0]), outputs(untouched, inputs[0]))

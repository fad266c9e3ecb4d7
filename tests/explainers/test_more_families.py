"""Families beyond the contract's, where they meet a mechanism that no other test gives them."""

import numpy as np
import pytest
import tiny
import torch

from xbench import UsageError
from xbench.explainers.calling import call
from xbench.explainers.ivra.projections import read
from xbench.explainers.resolve import resolve
from xbench.models import prompted
from xbench.tasks.prompt import Prompt


@pytest.mark.parametrize("family", tiny.MORE_DECODERS)
def test_a_cached_prompt_and_padding_change_no_score(family):
    options = {"final_logit_softcapping": None} if family == "gemma2" else {}
    language_model = tiny.model(family, kind="next-token", **options)
    cached, plain = (prompted(language_model, Prompt(**tiny.PROMPT), on) for on in (True, False))
    for explainer in map(resolve, ["gim", "grad-attention"]):
        explainer.check(cached)
        with cached.session():
            inputs = tiny.inputs(cached, tiny.TEXTS[2:4])
            together = call(explainer.unfitted, cached, inputs)[0].scores
        with plain.session():
            alone = call(explainer.unfitted, plain, inputs[:1])[0].scores
        assert alone.any()
        np.testing.assert_allclose(together, alone, atol=1e-4 * np.abs(alone).max())


@pytest.mark.parametrize("family", ["phi3", "gpt_neox", "gemma", "opt"])
def test_queries_and_keys_give_the_first_layers_attention(family):
    """Without rotation, a head's attention is the softmax of their scaled products."""
    model = tiny.model(family)
    for name, buffer in model.module.named_buffers():
        if "inv_freq" in name:
            buffer.zero_()
    batch = model.batch(tiny.inputs(model, tiny.TEXTS[:1]))
    with model.session():
        reading, expected = read(model, batch), model.attentions(batch)[0, 0, :, -1]
    queries, keys = reading.queries[0, 0, :, -1:], reading.keys[0, 0]
    torch.testing.assert_close(
        ((queries * keys).sum(-1) / keys.shape[-1] ** 0.5).softmax(-1), expected
    )


def test_decompx_sums_to_camemberts_logit():
    model, explainer = tiny.model("camembert"), resolve("decompx")
    explainer.check(model)
    with model.session():
        (item,) = tiny.inputs(model, tiny.TEXTS[:1])
        total = call(explainer.unfitted, model, [item])[0].scores.sum()
        logit = model.module(torch.from_numpy(item.row.ids)[None]).logits[0, item.target]
    assert total == pytest.approx(logit.item(), abs=1e-4)


@pytest.mark.parametrize(
    ("name", "changes", "reason"),
    [("ivra", {}, "layers are shared"), ("attnlrp", {"inner_group_num": 2}, "inner_group_num")],
)
def test_what_alberts_shared_layers_rule_out(name, changes, reason):
    with pytest.raises(UsageError, match=reason):
        resolve(name).check(tiny.model("albert", **changes))

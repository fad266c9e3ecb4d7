"""B-cos decoders: what they are trained on, and that their explanations are complete."""

import numpy as np
import pytest
import tiny
import torch

from xbench.explainers.calling import call
from xbench.explainers.resolve import resolve
from xbench.models import bcos
from xbench.training.bcos_language import LanguageModelling


def plain_call(module, item):
    return module(torch.from_numpy(item.row.ids)[None], output_hidden_states=True)


@pytest.mark.parametrize("family", tiny.DECODERS)
def test_scores_and_the_positions_share_sum_to_the_logit_difference(family):
    module = tiny.module(family, kind="next-token")
    bcos.convert(module, 1.1)
    model, (warm, cold) = tiny.wrap(module), map(tiny.VOCABULARY.index, ["warm", "cold"])
    with model.session():
        (item,) = tiny.inputs(model, tiny.TEXTS[:1])
        logits = plain_call(module, item).logits[0, -1]
        (words,) = call(resolve("bcos").method, model, [item])
        share = 0
        if family == "gpt2":  # With the two tables' rows swapped, the positions get the scores.
            module.lm_head.weight = torch.nn.Parameter(module.lm_head.weight.clone(), False)
            wte, wpe, ids = (
                module.transformer.wte.weight,
                module.transformer.wpe.weight,
                item.row.ids,
            )
            wte[ids], wpe[: len(ids)] = wpe[: len(ids)].clone(), wte[ids]
            share = call(resolve("bcos").method, model, [item])[0].scores.sum()
            assert abs(share) > 0.01
    assert words.scores.sum() + share == pytest.approx(
        (logits[warm] - logits[cold]).item(), abs=1e-5
    )
    assert abs(words.completeness_error) < 1e-5


@pytest.mark.parametrize("family", tiny.DECODERS)
@torch.no_grad()
def test_the_distilled_loss_token_by_token(family):
    student, teacher = (tiny.model(family, kind="next-token", seed=seed) for seed in (0, 1))
    inputs, losses = tiny.inputs(student, tiny.TEXTS[:2]), []
    for item in inputs:
        own, taught = plain_call(student.module, item), plain_call(teacher.module, item)
        for position, following in enumerate(item.row.ids[1:]):
            log_p = own.logits[0, position].log_softmax(0)
            words = -(log_p[following] + taught.logits[0, position].softmax(0) @ log_p) / 2
            a, b = own.hidden_states[1][0, position], taught.hidden_states[1][0, position]
            losses.append(words + 3 * (1 - a @ b / (a.norm() * b.norm())))
    loss = LanguageModelling(student, (), teacher, distil=3).loss(inputs)
    assert loss.item() == pytest.approx(np.mean(losses), rel=1e-5)

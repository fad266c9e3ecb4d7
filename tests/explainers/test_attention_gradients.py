"""Gradients to and from attention weights, and Chefer's rollout, against transformers' own maps."""

import pytest
import tiny
import torch

from xbench.errors import RunError
from xbench.explainers.attention import attention, gradient_attention
from xbench.models import prompted
from xbench.tasks.prompt import Prompt


def kind_for(family):
    return "next-token" if family == "granite" else "classifier"  # Granite has no classifier.


def by_transformers(family, item):
    """Each layer's [head, query, key], and the target logit's gradient with respect to it."""
    module = tiny.module(family, kind=kind_for(family), attn_implementation="eager")
    output = module(torch.from_numpy(item.row.ids)[None], output_attentions=True)
    if item.row.focus:
        logit = torch.sub(*output.logits[0, -1, list(item.row.focus)])
    else:
        logit = output.logits[0, item.target]
    gradients = torch.autograd.grad(logit, output.attentions)
    return torch.cat(output.attentions).detach(), torch.cat(gradients)


ENCODERS = ["bert", "modernbert", "deberta-v2", "camembert", "albert"]


@pytest.mark.parametrize("family", [*ENCODERS, *tiny.DECODERS, *tiny.MORE_DECODERS])
def test_weights_gradients_and_rollout_are_those_of_a_plain_pass(family):
    model = tiny.model(family, kind=kind_for(family))
    inputs = tiny.inputs(model, tiny.TEXTS[2:4])
    with model.session():
        batch = model.batch(inputs)
        logit, weights = model.target_logit_and_attentions(batch)
        (gradients,) = torch.autograd.grad(logit.sum(), weights)
        torch.testing.assert_close(logit, model.target_logit(model.embed(batch), batch))
        scores = gradient_attention(model, batch).scores
        plain = attention(model, batch, layers="last").scores
    for index, item in enumerate(inputs):
        n, (maps, slopes) = len(item), by_transformers(family, item)
        torch.testing.assert_close(weights[:, index, :, :n, :n], maps)
        torch.testing.assert_close(gradients[:, index, :, :n, :n], slopes)
        relevance = torch.eye(n)
        for layer in (maps * slopes).relu().mean(1):
            relevance = relevance + layer @ relevance
        read = 0 if family in ENCODERS else -1
        torch.testing.assert_close(scores[index, :n], (relevance - torch.eye(n))[read])
        torch.testing.assert_close(plain[index, :n], maps[-1, :, read].mean(0))


@pytest.mark.parametrize("cached", [True, False])
def test_a_prompt_and_label_words_of_several_tokens(cached):
    """The expected gradient is summed over a plain pass for each label word."""
    words = {"negative": "not good", "positive": "a good book"}
    prompt = Prompt(**tiny.PROMPT | {"label_words": words})
    model = prompted(tiny.model("llama", kind="next-token"), prompt, cached)
    plain = tiny.module("llama", kind="next-token", attn_implementation="eager")
    with model.session():
        inputs = tiny.inputs(model, tiny.TEXTS[2:4])
        logit, weights = model.target_logit_and_attentions(model.batch(inputs))
        (gradients,) = torch.autograd.grad(logit.sum(), weights)
    item, prefix = inputs[0], list(model.tokens.prefix)
    own, expected = slice(len(prefix), len(prefix) + len(item)), 0
    for label, word in enumerate(model.tokens.label_ids):
        output = plain(torch.tensor([[*prefix, *item.row.ids, *word]]), output_attentions=True)
        log_prob = output.logits[0, own.stop - 1 :].log_softmax(1)[range(len(word)), word].sum()
        slopes = torch.autograd.grad(
            log_prob / (2 if label == item.target else -2), output.attentions
        )
        expected += torch.cat(slopes)[..., own, own]
    found = (..., slice(len(item)), slice(len(item)))
    torch.testing.assert_close(weights[:, 0][found], torch.cat(output.attentions)[..., own, own])
    torch.testing.assert_close(gradients[:, 0][found], expected)


def test_attentions_have_gradients_to_the_embeddings_that_they_are_given():
    model, plain = tiny.model(), tiny.module(attn_implementation="eager")
    batch = model.batch(tiny.inputs(model, tiny.TEXTS[:1]))
    with model.session():
        embeds = model.embed(batch).requires_grad_()
        ours = model.attentions(batch, embeds)[-1]
        assert not model.attentions(batch).requires_grad
    theirs = plain(inputs_embeds=embeds, output_attentions=True).attentions[-1]
    found, expected = (torch.autograd.grad(one[..., 0, 2].sum(), embeds) for one in (ours, theirs))
    torch.testing.assert_close(found, expected)


def test_bigbird_has_gradients_of_full_attention_and_refuses_sparse_attention():
    model = tiny.model("big_bird", attention_type="original_full")
    batch = model.batch(tiny.inputs(model, tiny.TEXTS[:1]))
    with model.session():
        _, weights = model.target_logit_and_attentions(batch)
        torch.testing.assert_close(weights, model.attentions(batch))
    model.module = tiny.module("big_bird", block_size=2, num_random_blocks=1)
    batch = model.batch(model.encode(tiny.examples(model, ["soup " * 30])))
    with model.session(), pytest.raises(RunError, match="sparse attention on a long text"):
        model.target_logit_and_attentions(batch)


def test_another_softmax_is_not_taken_for_attention():
    model = tiny.model()
    batch = model.batch(tiny.inputs(model, tiny.TEXTS[:1]))

    def another(*_):
        torch.nn.functional.softmax(torch.ones(1, 4, 7, 7), dim=-1)

    model.module.classifier.register_forward_hook(another)
    with model.session(), pytest.raises(RunError, match="not one softmax over all tokens"):
        model.target_logit_and_attentions(batch)

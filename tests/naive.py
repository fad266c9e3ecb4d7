"""Comprehensiveness and sufficiency for each head, from transformers and stored attributions."""

import numpy as np
import torch


@torch.no_grad()
def erasure_scores(module, tokenizer, head, example, scores, deviation=1.0):
    """The two drops at the top fifth of the tokens, as the standard protocol defines them."""
    inputs = tokenizer(example.text, example.text_pair, return_tensors="pt")
    own = np.flatnonzero([part is not None for part in inputs.sequence_ids()])
    ranked = np.abs(scores) if head == "regression" else np.asarray(scores)
    top = own[np.argsort(-ranked[own])][: max(1, len(own) // 5)]

    def output(removed):
        gone = torch.zeros(len(scores), dtype=torch.bool)
        gone[list(removed)] = True
        if head == "token":
            masked = inputs["input_ids"].masked_fill(gone, tokenizer.mask_token_id)
            logits = module(**{**inputs, "input_ids": masked}).logits[0]
            return logits[inputs.char_to_token(example.entity.start)].double().softmax(0)
        logits = module(**{name: ids[:, ~gone] for name, ids in inputs.items()}).logits[0].double()
        return logits.sigmoid() if head == "multi-label" else logits

    intact = output([])
    drops = [(intact - output(gone))[intact.argmax()].item() for gone in (top, {*own} - {*top})]
    return [abs(drop) / deviation for drop in drops] if head == "regression" else drops


@torch.no_grad()
def largest_error(results, explainer, task, module, tokenizer, head):
    """How far any stored comprehensiveness or sufficiency is from the naive one."""
    deviation = 1.0
    if head == "regression":
        encoded = (tokenizer(e.text, e.text_pair, return_tensors="pt") for e in task.sample(200))
        deviation = np.std([module(**inputs).logits.item() for inputs in encoded])
    examples = {example.id: example for example in task.examples}
    stored = results.scores[results.scores.explainer == explainer]
    stored = stored.set_index(["example_id", "metric"]).value
    errors = []
    for row in results.attributions[results.attributions.explainer == explainer].itertuples():
        naive = erasure_scores(
            module, tokenizer, head, examples[row.example_id], row.scores, deviation
        )
        for metric, value in zip(("comprehensiveness", "sufficiency"), naive, strict=True):
            errors.append(abs(stored[row.example_id, metric] - value))
    return np.max(errors)


@torch.no_grad()
def response_log_probs(module, prompt, response):
    """Each response token's log-probability, in float64, from one plain call."""
    prompt, response = torch.tensor([list(prompt)]), torch.tensor([list(response)])
    if module.config.is_encoder_decoder:
        logits = module(input_ids=prompt, labels=response).logits
    else:
        logits = module(input_ids=torch.cat([prompt, response], 1)).logits[
            :, prompt.shape[1] - 1 : -1
        ]
    return logits.double().log_softmax(2).gather(2, response[..., None]).flatten().numpy()


def without(ids, *groups):
    """The ids, less those at the positions in any of the groups."""
    gone = {position for group in groups for position in group}
    return [one for position, one in enumerate(ids) if position not in gone]

"""IvRA's and SMaT's formulas, against hand calculation, plain loops and finite differences."""

import math
from dataclasses import replace

import numpy as np
import pytest
import tiny
import torch
from scipy.optimize import brentq
from scipy.special import rel_entr, softmax

from xbench.explainers.ivra import consistency, faithfulness
from xbench.explainers.ivra.normalisers import normalise, sparsemax
from xbench.explainers.ivra.projections import Heads, read, read_with_logits
from xbench.explainers.ivra.readers import IvraReader, SmatReader
from xbench.explainers.ivra.scaffold import Scaffold
from xbench.explainers.ivra.student import Student
from xbench.models import Row, load_model
from xbench.models.patching import attention_implementation
from xbench.tasks import Example
from xbench.training.loop import seeded

PAPER_FAMILIES = ["electra", "gpt2", "llama"]


def by_root(z):
    """Sparsemax from its definition."""
    return np.maximum(z - brentq(lambda t: np.maximum(z - t, 0).sum() - 1, z.max() - 2, z.max()), 0)


def shaken(reader, size=0.3):
    with seeded(0), torch.no_grad():
        for weight in reader.parameters():
            weight += size * torch.randn_like(weight)
    return reader


def log_p(*probabilities):
    return torch.tensor([[p, 1 - p] for p in probabilities], dtype=torch.float64).log()


def test_sparsemax():
    assert sparsemax(torch.tensor([1, 0.5, -1])).tolist() == [0.75, 0.25, 0]
    z = torch.from_numpy(np.random.default_rng(0).normal(size=(20, 7))).requires_grad_()
    expected = [by_root(row) for row in z.detach().numpy()]
    np.testing.assert_allclose(sparsemax(z + 1e4).detach(), expected, atol=1e-9)
    assert torch.autograd.gradcheck(sparsemax, z[:3])


@pytest.mark.parametrize("normaliser", ["softmax", "sparsemax"])
def test_a_mask_removes_tokens_from_the_distribution_and_the_gradient(normaliser):
    z = torch.tensor([[9.0, 0.2, 0.2], [1, 2, 3]], requires_grad=True)
    r = normalise(z, normaliser, torch.tensor([[False, True, True], [False] * 3]))
    assert r.tolist() == [[0, 0.5, 0.5], [0, 0, 0]]
    r[:, 1].sum().backward()
    assert z.grad.sign().tolist() == [[0, 1, -1], [0, 0, 0]]


@pytest.mark.parametrize("family", ["bert", "distilbert", "modernbert", *PAPER_FAMILIES])
def test_the_queries_and_keys_give_the_models_own_attention(family):
    model = tiny.model(family)
    with model.session():
        batch = model.batch(tiny.inputs(model, [tiny.TEXTS[0]]))
        reading, logits = read_with_logits(model, batch)
        assert torch.equal(logits, model.logits(batch))
        queries, keys = reading.queries[0], reading.keys[0]  # [layer, head, token, feature]
        if family in ("llama", "modernbert"):
            from transformers.models.llama.modeling_llama import apply_rotary_pos_emb

            # ModernBERT's second layer is local, so only the first layers are compared.
            kind = ["full_attention"] if family == "modernbert" else []
            positions = torch.arange(keys.shape[2])[None]
            angles = model.module.base_model.rotary_emb(keys, positions, *kind)
            queries, keys = apply_rotary_pos_emb(queries[:1], keys[:1], *angles)
        logits = queries @ keys.mT / 2
        if family in tiny.DECODERS:
            logits += torch.full(logits.shape[-2:], -torch.inf).triu(1)
        expected = model.attentions(batch)[: len(logits), 0]
    torch.testing.assert_close(logits.softmax(-1), expected)


@pytest.mark.parametrize("normaliser", ["softmax", "sparsemax"])
@pytest.mark.parametrize("family", PAPER_FAMILIES)
def test_ivra_in_a_padded_batch_equals_the_equations_on_one_text(family, normaliser):
    model, norm = tiny.model(family), {"softmax": softmax, "sparsemax": by_root}[normaliser]
    reader = shaken(IvraReader(Heads.of(model), normaliser))
    reader.log_scale.data += 2  # Sharp enough for sparsemax to leave zeros.
    weights = {name: weight.double().numpy() for name, weight in reader.state_dict().items()}
    with model.session():
        inputs = tiny.inputs(model)
        explained, item = reader.explain(model, model.batch(inputs)).numpy(), inputs[1]
        alone = read(model, model.batch([item]))
    z = np.zeros(len(item))
    for layer, head in np.ndindex(2, 4):
        queries, keys = (
            np.array([norm(w[layer, head] * token) for token in side[0, layer, head].numpy()])
            for w, side in zip(weights["features"], (alone.queries, alone.keys), strict=True)
        )
        share = norm(weights["layers"])[layer] * norm(weights["heads"][layer])[head]
        z += np.exp(weights["log_scale"]) * share * (queries @ keys.T).mean(0)
    scores, z = explained[1, : len(item)][item.eligible], z[item.eligible]
    np.testing.assert_allclose(scores, norm(z), atol=1e-4)
    assert (norm(z) == 0).any() == (normaliser == "sparsemax")
    assert np.array_equal(scores.argsort(), z.argsort())
    np.testing.assert_allclose(explained.sum(1), 1)
    assert (explained >= 0).all() and not explained[~model.batch(inputs).eligible].any()


def test_smat_with_one_head_is_the_geometric_mean_of_its_attention_rows():
    model = tiny.model("electra")
    reader = SmatReader(Heads.of(model))
    reader.heads.data[6] = 2  # Layer 1, head 2; sparsemax gives it everything.
    with model.session():
        inputs = tiny.inputs(model)
        scores = reader.explain(model, model.batch(inputs))[0, : len(inputs[0])]
        attention = model.attentions(model.batch(inputs[:1]))[1, 0, 2]
    expected = attention.log().mean(0)[1:-1].softmax(0).double()
    torch.testing.assert_close(scores[1:-1], expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("family", tiny.DECODERS)
def test_a_prompt_is_read_at_the_instance_with_or_without_its_cache(family):
    words = {"label_words": {"negative": "unfunny", "positive": "good"}}
    model = tiny.model(family, kind="prompted", prompt=tiny.PROMPT | words)
    batch = model.batch(tiny.inputs(model, [tiny.TEXTS[0]]))
    with model.session():
        cached, _ = read_with_logits(model, batch)
    plain = tiny.model(family, kind="next-token")
    ids = np.array([*model.tokens.prefix, *batch.inputs[0].row.ids])
    whole = read(plain, plain.batch_rows([Row(ids, 0 * ids)]))
    for reading in (cached, read(model, batch)):
        torch.testing.assert_close(reading.keys, whole.keys[..., len(model.tokens.prefix) :, :])


def test_the_mask_is_hard_going_forward_and_passes_gradients():
    z = torch.tensor([[9.0, 1, 4, 2, 3, 9]] * 4, requires_grad=True)
    eligible = torch.tensor([[False, True, True, True, True, False]] * 4)
    fractions = torch.tensor([0.01, 0.5, 0.74, 1.0])
    mask = faithfulness.top_mask(z, eligible, fractions, "straight-through")
    assert mask[:, 1:-1].tolist() == [[0, 1, 0, 0], [0, 1, 0, 1], [0, 1, 0, 1], [1, 1, 1, 1]]
    assert not mask[~eligible].any()
    mask[:, 3].sum().backward()
    assert (z.grad[:3, 3] > 0).all() and not z.grad[3].any() and not z.grad[~eligible].any()

    # Standardised, the scores are (-3, 3, -1, 1) / sqrt(5), and half of them are cut at 0.
    soft = faithfulness.top_mask(z, eligible, fractions, "soft")[1, 1:-1]
    torch.testing.assert_close(soft, (torch.tensor([-3, 3, -1, 1]) / 5**0.5 / 0.5).sigmoid())


def test_tied_scores_still_select_the_right_number():
    fractions = torch.tensor([0.7, 0.1])  # In floats, 0.7 * 90 is below 63.
    mask = faithfulness.top_mask(
        torch.zeros(2, 90), torch.ones(2, 90, dtype=torch.bool), fractions, "straight-through"
    )
    assert mask.sum(1).tolist() == [63, 9]


def test_a_hard_mask_equals_replacing_the_tokens():
    model = tiny.model("electra")
    with model.session():
        (item,) = tiny.inputs(model, ["the soup was cold"])
        shown = torch.tensor([[0.0, 0, 1, 0, 1, 0]])
        found = faithfulness.masked_log_probs(model, model.batch([item]), shown, "mask")
        row = item.row.replacing(np.array([0, 1, 0, 1, 0, 0]), tiny.VOCABULARY.index("[MASK]"))
        np.testing.assert_allclose(found, model.engine.log_probs([row]), atol=1e-5)


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert", "electra"])
@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_hiding_a_token_is_the_models_own_masking_and_has_a_gradient(family, attention):
    model = tiny.model(family)
    with model.session(), attention_implementation(model.module, attention):
        batch = model.batch(tiny.inputs(model, ["the soup was cold", "warm soup"]))
        shown = torch.tensor([[0.0, 0, 1, 0, 1, 0], [0, 1, 0, 0, 0, 0]], requires_grad=True)
        seen = torch.tensor([[1, 0, 1, 0, 1, 1], [1, 1, 0, 1, 0, 0]])
        expected = model.module(inputs_embeds=model.embed(batch), attention_mask=seen).logits
        with torch.enable_grad():
            found = faithfulness.hidden_log_probs(model, batch, shown)
            (gradient,) = torch.autograd.grad(found[:, 0].sum(), shown)
    torch.testing.assert_close(found, expected.log_softmax(1), atol=1e-3, rtol=0)
    assert faithfulness.can_hide(model) and gradient.isfinite().all()
    assert torch.equal(gradient != 0, batch.eligible)


def test_the_faithfulness_losses():
    intact, target = log_p(0.9, 0.9, 0.9).requires_grad_(), torch.zeros(3, dtype=torch.long)
    loss = faithfulness.comprehensiveness_loss(intact, log_p(0.9, 0.6, 0.1), target, 1.0)
    assert loss.tolist() == pytest.approx([1, 0.595, 0], abs=1e-3) and not loss.requires_grad

    # Keeping only the top tokens gives ln(0.9 / p) = 0, 0.405 and -0.105.
    expected = {
        "margin": [0.1, 0.505, 0],
        "absolute": [0, 0.405, 0.105],
        "kl": [0, 0.6 * math.log(0.6 / 0.9) + 0.4 * math.log(4), 0.105],
    }
    for kind, values in expected.items():
        loss = faithfulness.sufficiency_loss(intact, log_p(0.9, 0.6, 1 - 1e-9), target, 0.1, kind)
        assert loss.tolist() == pytest.approx(values, abs=1e-3) and not loss.requires_grad


def test_the_consistency_losses():
    model = tiny.model()
    texts = ["soup cold soup", "soup warm", "great"]
    batch = model.batch(model.encode([Example(text, text) for text in texts]))
    r = torch.tensor([[0, 0.25, 0.5, 0.25, 0], [0, 0.2, 0.8, 0, 0], [0, 1, 0, 0, 0]])
    states = torch.tensor([[0.0, 0], [3, 4], [0, 1]], requires_grad=True)

    def term(one, other, distance):
        one, other = (0.99 * np.array(u) + 0.01 / len(u) for u in (one, other))
        return (rel_entr(one, other) + rel_entr(other, one)).sum() / 2 / (distance + 1e-3)

    terms = [
        term([0.5, 0.5, 0], [0.2, 0, 0.8], 5),
        term([0.5, 0.5, 0], [0, 0, 1], 1),
        term([0.2, 0.8, 0], [0, 0, 1], 18**0.5),
    ]
    loss = consistency.kl_loss(r, batch, states)
    assert loss.item() == pytest.approx(np.mean(terms), rel=1e-5) and not loss.requires_grad
    # By position, the first text is cut to (1/3, 2/3) for the second, and any to (1) for the third.
    loss = consistency.kl_by_position(r, batch, states)
    assert loss.item() == pytest.approx(term([1 / 3, 2 / 3], [0.2, 0.8], 5) / 3, rel=1e-4)
    # The squared distances are 0.98, 1.5 and 1.68.
    for classes, expected in (([0, 0, 1], 0.98 - 1.59), ([0, 0, 0], 4.16 / 3)):
        loss = consistency.clustering_loss(r, batch, torch.tensor(classes))
        assert loss.item() == pytest.approx(expected)

    for order, expected in (([0, 1], terms[0]), ([1, 0], terms[0]), ([0, 0], 0), ([0], 0)):
        part = model.batch([batch.inputs[index] for index in order])
        assert consistency.kl_loss(r[order], part, states[order]) == pytest.approx(expected)


def test_a_map_is_carried_to_another_tokenizer_by_characters(tiny_folder):
    tokenizer = tiny.tokenizer("gpt2")  # No special tokens, and here "unfunny" is one token.
    tokenizer.add_tokens(["unfunny"])
    teacher = load_model(tiny.module("gpt2", vocab_size=len(tokenizer)), tokenizer)
    student = Student(tiny_folder, teacher, 0)
    student.model.tokens.max_length = 5
    taught = teacher.encode([Example("0", "a unfunny film")] * 3)
    maps = torch.tensor([[0.2, 0.8, 0], [0.1, 0.4, 0.5], [0, 0, 1]])
    carried = student.carry(maps, taught, student.lessons(taught))
    # The student reads "[CLS] a un ##funny [SEP]", and never sees "film".
    expected = [[0, 0.2, 0.4, 0.4, 0], [0, 0.2, 0.4, 0.4, 0], [0] * 5]
    torch.testing.assert_close(carried, torch.tensor(expected))


def test_a_span_is_carried_to_another_tokenizer_by_characters(tiny_folder):
    tokenizer = tiny.tokenizer()
    tokenizer.add_tokens(["unfunny"])
    teacher = load_model(tiny.module(kind="span", vocab_size=len(tokenizer)), tokenizer)
    student = Student(tiny_folder, teacher, 0)
    (item,) = teacher.encode([Example("0", "was", "a unfunny film")])
    answers = [item.focused(span) for span in ((4, 4), (5, 5), (3, 4))]
    # The student reads "[CLS] was [SEP] a un ##funny film [SEP]".
    lessons = student.lessons(answers)
    assert [lesson.row.focus for lesson in lessons] == [(4, 5), (6, 6), (3, 5)]

    batch = student.model.batch(lessons)
    plain = student.body(
        batch.input_ids,
        token_type_ids=batch.token_type_ids,
        start_positions=batch.focus[:, 0],
        end_positions=batch.focus[:, 1],
    )
    assert student(batch).item() == pytest.approx(2 * plain.loss.item(), abs=1e-5)
    body = tiny.module().base_model.encoder.state_dict()
    torch.testing.assert_close(student.body.base_model.encoder.state_dict(), body)

    spans = [(first, last) for first in range(3, 7) for last in range(first, 7)]
    best = max(spans, key=lambda s: plain.start_logits[0, s[0]] + plain.end_logits[0, s[1]])
    agrees = student.agrees([lessons[0].focused(span) for span in spans])
    assert agrees.tolist() == [span == best for span in spans]

    student.model.tokens.max_length = 6  # Cut after "un".
    assert {lesson.row.focus for lesson in student.lessons(answers)} == {(0, 0)}


def test_the_students_loss_is_cross_entropy_plus_beta_times_kl(tiny_folder):
    teacher = tiny.model()
    student = Student(tiny_folder, teacher, 0)
    (lesson,) = student.lessons(tiny.inputs(teacher, ["the soup was"]))
    batch, taught = student.model.batch([replace(lesson, target=1)]), [0, 0.5, 0, 0.5, 0]
    own = student.reader.explain(student.model, batch)[0].numpy()
    entropy = -student.body(batch.input_ids).logits.log_softmax(1)[0, 1].item()
    assert student(batch).item() == pytest.approx(entropy, abs=1e-5)
    expected = entropy + 3 * rel_entr(taught, own).sum()
    assert student(batch, torch.tensor([taught]), 3).item() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kind", ["smat", "ivra"])
@pytest.mark.parametrize("family", PAPER_FAMILIES)
def test_the_outer_gradient_matches_finite_differences(family, kind, tmp_path):
    teacher = load_model(tiny.module(family).double(), tiny.tokenizer(family), dtype="float64")
    heads = Heads.of(teacher)
    reader = SmatReader(heads) if kind == "smat" else IvraReader(heads, "softmax")
    reader = shaken(reader, 0.02).double()
    student = Student(tiny.save(tmp_path, family, seed=1), teacher, 0).double()
    scaffold = Scaffold(student, rate=0.1, beta=5)
    with teacher.session():
        inputs = tiny.inputs(teacher)
        reading = read(teacher, teacher.batch(inputs[:2]))
    lessons = student.lessons(inputs)
    batch, held_out = student.model.batch(lessons[:2]), student.model.batch(lessons[2:])

    def maps():
        distribution = reader.distribution(reader(reading), reading.eligible)
        return student.carry(distribution, inputs[:2], lessons[:2])

    def after_a_real_step():
        """With torch's own optimiser, and no second derivative."""
        before = {name: weight.clone() for name, weight in student.state_dict().items()}
        optimiser = torch.optim.SGD(student.parameters(), 0.1)
        with seeded(0):
            student.train()(batch, maps().detach(), 5).backward()
        optimiser.step()
        optimiser.zero_grad()
        loss = student.eval()(held_out).item()
        student.load_state_dict(before)
        return loss

    with seeded(0):
        loss = scaffold.outer_loss(batch, maps(), held_out)
    loss.backward()
    assert loss.item() == pytest.approx(after_a_real_step(), abs=1e-12)
    assert all(weight.grad is None for weight in student.parameters())
    # Llama's norms and attention compute in float32, which limits how small a step can be.
    step, tolerance = (1e-2, 2e-2) if family == "llama" else (1e-4, 1e-5)
    for weight in reader.parameters():
        slope = weight.grad.norm().item()
        direction, ends = weight.grad / slope, []
        for move in (step, -2 * step):
            weight.data += move * direction
            ends.append(after_a_real_step())
        weight.data += step * direction
        assert slope > 1e-6
        assert (ends[0] - ends[1]) / (2 * step) == pytest.approx(slope, rel=tolerance)

    reader.zero_grad()
    Scaffold(student, rate=0.1, beta=0).outer_loss(batch, maps(), held_out).backward()
    assert not any(weight.grad.any() for weight in reader.parameters())

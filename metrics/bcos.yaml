name: bcos
version: 1
description: The code of the B-cos LM paper. Masks tokens, and takes the area from 10% to 90%.
extends: standard
departures:
  - LIME perturbs token ids, where the source joins sub-word strings and tokenises them again.
  - Every explainer sees the same token types in a SeqPG pair; in the source they differ by method.
  - SeqPG decodes its texts without the clean-up of transformers 4, which turns "do n't" into "don't".
  - In RoBERTa, sig replaces only the word; the source's baseline moves its position as well.
  - Shapley sampling replaces with the padding token, as in the source's code. Its paper says the mask.
metrics: [comprehensiveness, sufficiency, seqpg]

explainers:
  ixg: {site: block}
  grad-norm: {site: block}
  ig: {site: block}
  sig: {baseline: pad}
  shapley-sampling: {samples: 25, baseline: pad, output: logit}
  lime: {samples: 3000, baseline: mask, output: probability}
  attention: {layers: all}

ranking: {candidates: inner, ties: earlier}  # The source leaves ties unspecified.
# Sufficiency masks [CLS] and [SEP] too, although the paper says otherwise.
removal: {method: replace, keep_special: false, token_types: zero}
# The area is not divided by its width, so it is at most 0.8.
point: &area
  fractions: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
  aggregate: trapezoid
aopc: *area
seqpg: {retokenise: true, no_positive_mass: zero}

kinds:
  next-token:
    departures: []
    metrics: [mrr]
    compares: [random, grad-norm, ixg, occlusion, logit, alti-logit]
    explainers:
      # The source occludes with the padding token and, as GPT-2 has none, with token 0.
      occlusion: {baseline: "!"}
    plausibility: {ranking: {ties: earlier}}
    mrr: {floor: all}  # Although no explainer is scored on the extra rows.

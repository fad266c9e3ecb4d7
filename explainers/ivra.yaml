description: A small module over queries and keys, fitted for faithfulness or other criteria.
source: Xie et al. 2024
display_name: IvRA
citation: >-
  Xie et al. (2024). IvRA: A Framework to Enhance Attention-Based Explanations for Language Models
  with Interpretability-Driven Training.
method: xbench.explainers.ivra.methods:Ivra
version: 1
kinds: [classifier, prompted, span]
needs: [projections, fitting]
signed: false
seeded: true
departures:
  - This is a reconstruction from the paper, which trains the classifier too; here it is frozen.
  - Its losses pass no gradient through the intact input, and its batches hold texts of like length.
    By default they take the top 10% to 30% of the tokens, where the paper has 1% to 50%.
  - Its defaults were designed on 200 validation sentences of SST-2, which may flatter it there.
settings:
  mode: frozen         # joint changes the classifier, so it goes through `xbench train ivra`
  normaliser: softmax  # softmax | sparsemax
  features: true       # which weights are learned; the others stay equal
  heads: true
  layers: true
  comprehensiveness: 1.0  # the weight of each criterion; 0 leaves it out
  sufficiency: 1.0
  consistency: 0.0
  simulatability: 0.0
  fractions: [0.1, 0.2, 0.3]  # the sizes of the top set
  sizes: one           # one (drawn for each example) | all (a pass for each)
  mask: soft           # soft | straight-through
  baseline: mask       # what a masked token is blended into
  comprehensiveness_margin: 1.0
  sufficiency_margin: 0.1
  sufficiency_loss: margin  # margin (eq 11) | absolute (eq 16) | kl (eq 17)
  consistency_loss: kl      # kl (eq 13) | kl-by-position | clustering (eq 20)
  student: sentence-transformers/all-MiniLM-L6-v2  # these three are as in smat
  student_rate: 0.05
  beta: 1.0
  protocol: standard   # the rules of the metrics that select the state
  rows: 1600           # a number | all
  selection_rows: 100
  tokens: 60000        # per epoch, or all; past it, the rows and the batch shrink alike
  min_words: 14        # longer texts are preferred for training and selection
  epochs: 1
  batch: 10
  rate: 6.0e-2
  warmup: 0.0
  weight_decay: 0.0
  checks: 3            # validations, each of which is also a checkpoint
implied:
  removal: replace     # in the losses: replace (with the baseline) | hide (from attention)

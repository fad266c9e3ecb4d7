description: An IvRA module, saved with the classifier, which stays frozen or trains jointly.
source: Xie et al. 2024
method: xbench.explainers.ivra.methods:IvraTraining
version: 1
departures:
  - This is a reconstruction from the paper, which trains jointly and lowers its rate in steps.
  - Its losses pass no gradient through the intact input, and its batches hold texts of like length.
    By default they take the top 10% to 30% of the tokens, where the paper has 1% to 50%.
  - The default preset and `paper` train for comprehensiveness and sufficiency together. The paper
    trains for one criterion at a time, as paper-comprehensiveness and the like do.
settings:
  mode: frozen         # frozen | joint (the classifier trains too, with cross-entropy added)
  backbone_rate: 2.0e-5    # in joint mode
  train_embeddings: false  # likewise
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
  removal: replace     # in the losses: replace (with the baseline) | hide (from attention)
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
presets:
  paper: &paper  # With the rate of comprehensiveness and sufficiency in Table 7.
    mode: joint
    normaliser: sparsemax
    fractions: [0.01, 0.05, 0.1, 0.2, 0.5]
    sizes: all
    mask: straight-through
    protocol: ivra
    rows: all
    selection_rows: all
    tokens: all
    min_words: 0
    epochs: 20
    batch: 64
    rate: 3.0e-4
    backbone_rate: 3.0e-4
    train_embeddings: true
    weight_decay: 0.01
    checks: 20
    student_rate: 5.0e-3
    beta: 1.0
  paper-comprehensiveness: {<<: *paper, sufficiency: 0}
  paper-sufficiency: {<<: *paper, comprehensiveness: 0}
  paper-consistency:
    {<<: *paper, comprehensiveness: 0, sufficiency: 0, consistency: 1, rate: 1.0e-4, backbone_rate: 1.0e-4}
  paper-simulatability:
    {<<: *paper, comprehensiveness: 0, sufficiency: 0, simulatability: 1, rate: 3.0e-5, backbone_rate: 3.0e-5}

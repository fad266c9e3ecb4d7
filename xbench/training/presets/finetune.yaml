description: Conventional fine-tuning of a classifier, a multi-label classifier or a regression.
method: xbench.training.heads:AnyHead
version: 1
settings:
  rows: 6000           # training examples: a number | all
  selection_rows: 500
  epochs: 1
  batch: 16
  rate: 5.0e-5
  warmup: 0.1          # share of the steps; the rate then falls to zero
  weight_decay: 0.0
  checks: 3            # validations, each of which is also a checkpoint
  train_embeddings: false  # the word table is a third of the weights, and gains little
presets:
  paper:  # The conventional models of the B-cos LM paper.
    {rows: all, selection_rows: all, epochs: 5, rate: 2.0e-5, checks: 10, train_embeddings: true}

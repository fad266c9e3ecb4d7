description: A mix of attention heads, fitted so that a student learns the model from it.
source: Fernandes et al. 2022
display_name: SMaT
citation: >-
  Fernandes et al. (2022). Learning to Scaffold: Optimizing Model Explanations for Teaching.
method: xbench.explainers.ivra.methods:Smat
version: 1
kinds: [classifier, prompted, span]
needs: [projections, fitting]
signed: false
seeded: true
departures:
  - This preset trains briefly, with a small student, and gives special tokens no weight.
settings:
  student: sentence-transformers/all-MiniLM-L6-v2  # pretrained, and not tuned for the task
  student_rate: 0.05  # of its SGD steps
  beta: 1.0           # the weight of the explanation in its loss
  rows: 400           # a number | all; a quarter is held out for the outer loss
  selection_rows: 100
  tokens: 40000       # per epoch, or all; past it, the rows and the batch shrink alike
  min_words: 14       # longer texts are preferred for training and selection
  epochs: 3
  batch: 16
  rate: 2.0e-3        # of the head weights
  warmup: 0.0
  weight_decay: 0.0
  checks: 3           # validations, each of which is also a checkpoint

title: B-cos LM (Wang et al. 2025)
about: >-
  Are the explanations of a B-cos classifier more faithful than post-hoc ones, and what does that
  cost? The paper trains BERT for five epochs on all the data. The small scale trains a six-layer
  MiniLM for two epochs on 6,000 rows, and its B-cos models start from rescaled branches, at a higher
  rate. None has a teacher, except converted, which is xbench's own conversion of the conventional
  model. The paper's W(x)x of a conventional model is cp-lrp here, which holds the same factors
  constant. The model bcos has B = 1.5.
caveats:
  - Most comparisons are across models, as in the paper, and even a random ranking scores
    differently on each. Compare the rows of random before crediting an explainer. Only the claim
    against IxG on the B-cos model compares explainers of one model.
  - With MiniLM, binary cross-entropy raises the comprehensiveness of a random ranking too, by more
    than half as much as that of B-cos. So the gain is not all in the explanation.
  - The protocol masks tokens, and MiniLM does not read the mask as a blank. On AG News a masked
    text drifts to Sci/Tech, so a random ranking has a high comprehensiveness, and every sufficiency
    is worse than the paper's.
  - Two models that both have a single seed give no interval. So at the small scale, the claims on
    sparsity and alignment can be refuted, but cannot hold.
start: {small: sentence-transformers/all-MiniLM-L6-v2, paper: google-bert/bert-base-uncased}
tasks: {ag_news: null, hatexplain: null}
seeds: [0, 1, 2]
protocols:
  bcos-samplers:
    extends: bcos
    explainers:
      small: {shapley-sampling: {samples: 10}, lime: {samples: auto}}
      paper: {}

lists:
  preset: &preset {small: default, paper: paper}
  conventional: &conventional {small: {epochs: 2, rate: 1.0e-4}, paper: {}}
  epochs: &epochs {epochs: {small: 2, paper: 5}}
  ablation: &ablation
    kind: bcos
    preset: {small: rescaled, paper: paper}
    tasks: [hatexplain]
    seeds: {small: [0], paper: null}
    passes: 4
  tasks: &tasks [ag_news, hatexplain]
  faithfulness: &faithfulness [comprehensiveness, sufficiency, seqpg]
  limit: &limit {small: 100, paper: null}

models:
  conventional: {kind: finetune, preset: *preset, set: *conventional}
  saloss: {kind: saloss, preset: *preset, set: *conventional}
  bcos: {kind: bcos, preset: {small: rescaled, paper: paper}, set: *epochs, passes: 4}
  converted: {kind: bcos, start: conventional, passes: 5}
  cross-entropy: {<<: *ablation, set: {<<: *epochs, loss: ce}}
  with-biases: {<<: *ablation, set: {<<: *epochs, bias: true}}
  with-head-activation: {<<: *ablation, set: {<<: *epochs, head_activation: true}}
  without-adaptations: {<<: *ablation, set: {<<: *epochs, bias: true, head_activation: true}}
  b-1.0: {<<: *ablation, set: {<<: *epochs, b: 1.0}}
  b-1.25: {<<: *ablation, set: {<<: *epochs, b: 1.25}}
  b-1.75: {<<: *ablation, set: {<<: *epochs, b: 1.75}}
  b-2.0: {<<: *ablation, set: {<<: *epochs, b: 2.0}}
  b-2.25: {<<: *ablation, set: {<<: *epochs, b: 2.25}}
  b-2.5: {<<: *ablation, set: {<<: *epochs, b: 2.5}}

runs:
  accuracy:
    metrics: [accuracy, label_bias]
    limit: {small: 1900, paper: null}
    explainers:
      conventional: [random]
      saloss: [random]
      bcos: [random]
      converted: [random]
      cross-entropy: [random]
      with-biases: [random]
      with-head-activation: [random]
      without-adaptations: [random]
      b-1.0: [random]
      b-1.25: [random]
      b-1.75: [random]
      b-2.0: [random]
      b-2.25: [random]
      b-2.5: [random]
  explanations:
    protocol: bcos
    metrics: [comprehensiveness, sufficiency, seqpg, entropy, special_token_share, alignment]
    limit: *limit
    pairs: {small: 50, paper: 500}
    reference: conventional
    explainers:
      conventional: [attention, ixg, sig, decompx, cp-lrp, random]
      saloss: [attention, ixg, sig, decompx]
      bcos: [bcos, attention, ixg, sig, random]
      converted: [bcos]
      cross-entropy: [bcos, random]
      with-biases: [bcos, random]
      with-head-activation: [bcos, random]
      without-adaptations: [bcos, random]
      b-1.0: [bcos, random]
      b-1.25: [bcos]
      b-1.75: [bcos]
      b-2.0: [bcos]
      b-2.25: [bcos]
      b-2.5: [bcos]
  samplers:
    protocol: bcos-samplers
    metrics: *faithfulness
    limit: *limit
    pairs: {small: 20, paper: 500}
    reference: conventional
    first_seed_only: {small: [shapley-sampling, lime], paper: []}
    explainers:
      conventional: [shapley-sampling, lime]
      saloss: [shapley-sampling, lime]
      bcos: [bcos, shapley-sampling, lime]

tables:
  - title: Accuracy
    source: Table 3, with BERT
    runs: [accuracy]
    rows_are: [model]
    columns: {task: *tasks, metric: [accuracy]}
    rows: {conventional: [null, 80.77], saloss: [], bcos: [null, 78.64], converted: []}
  - title: Faithfulness
    source: Table 2, with BERT
    runs: [explanations, samplers]
    rows_are: [model, explainer]
    columns: {task: *tasks, metric: *faithfulness}
    rows:
      conventional/attention: [24.40, 8.09, 50, 27.64, 13.83, 50]
      conventional/ixg: [15.28, 10.19, 45.41, 19.16, 18.90, 47.24]
      conventional/sig: [27.02, 3.40, 64.77, 37.31, 5.10, 66.38]
      conventional/decompx: [52.16, 0.92, 84.48, 44.86, 2.72, 66.76]
      conventional/shapley-sampling: [43.96, 0.46, 82.87, 44.86, 2.43, 67.17]
      conventional/lime: [44.95, 0.06, 80.28, 22.64, 14.30, 57.61]
      conventional/random: []
      saloss/attention: [34.73, 3.65, 50, 34.95, 26.26, 50]
      saloss/ixg: [14.98, 12.66, 51.01, 26.61, 30.94, 50.74]
      saloss/sig: [16.70, 8.22, 63.74, 44.53, 21.50, 54.70]
      saloss/decompx: [59.37, 0.30, 75.34, 58.71, 13.23, 65.17]
      saloss/shapley-sampling: [37.73, 0.77, 73.96, 57.05, 15.10, 72.36]
      saloss/lime: [53.18, 2.37, 76.16, 21.73, 21.96, 55.71]
      bcos/bcos: [64.22, -1.26, 87.92, 59.66, -4.89, 77.57]
      converted/bcos: []
  - title: Post-hoc explainers on the B-cos model itself
    source: Tables 2 and 3
    runs: [explanations, samplers]
    rows_are: [model, explainer]
    columns: {task: *tasks, metric: *faithfulness}
    rows:
      bcos/bcos: [64.22, -1.26, 87.92, 59.66, -4.89, 77.57]
      bcos/attention: []
      bcos/ixg: [null, null, null, 44.93, -0.60, 53.57]
      bcos/sig: []
      bcos/shapley-sampling: []
      bcos/lime: []
      bcos/random: []
  - title: Ablations
    source: Table 3
    runs: [accuracy, explanations]
    rows_are: [model, explainer]
    columns: {task: [hatexplain], metric: [accuracy, comprehensiveness, sufficiency, seqpg]}
    rows:
      bcos/bcos: [78.64, 59.66, -4.89, 77.57]
      b-1.0/bcos: [78.07, 57.19, -2.57, 70.18]
      cross-entropy/bcos: [79.00, 49.22, -7.91, 79.21]
      without-adaptations/bcos: [77.65, 52.23, -3.80, 74.30]
      with-biases/bcos: []
      with-head-activation/bcos: []
      bcos/ixg: [78.64, 44.93, -0.60, 53.57]
      conventional/cp-lrp: [80.77, 44.92, 2.80, 70.20]
  - title: Ablations beside the floor of each model
    runs: [explanations]
    rows_are: [model]
    columns: {task: [hatexplain], metric: [comprehensiveness, sufficiency], explainer: [bcos, random]}
    rows:
      bcos: []
      b-1.0: []
      cross-entropy: []
      without-adaptations: []
      with-biases: []
      with-head-activation: []
  - title: The sweep over B
    source: Table 12
    runs: [accuracy, explanations]
    plot: rows
    rows_are: [model]
    columns:
      explainer: [bcos]
      task: [hatexplain]
      metric:
        [accuracy, comprehensiveness, sufficiency, seqpg, entropy, alignment, label_bias,
         special_token_share]
    rows:
      b-1.0: [78.57, 55.09, -4.25, 69.75, 3.09, null, null, null]
      b-1.25: [79.23, 58.99, -5.71, 77.26, 2.79, null, null, null]
      bcos: [78.10, 59.64, -5.47, 77.79, 2.58, null, null, null]
      b-1.75: [77.41, 59.23, -5.84, 77.67, 2.35, null, null, null]
      b-2.0: [77.48, 54.44, -6.69, 76.79, 2.28, null, null, null]
      b-2.25: [70.44, 35.80, -7.23, 76.68, 1.98, null, null, null]
      b-2.5: [73.55, 27.11, -5.47, 77.25, 1.89, null, null, null]
  - title: Alignment of inputs and weights, as in Figure 14
    runs: [explanations]
    plot: curves
    rows_are: [model]
    columns: {task: [hatexplain], metric: [alignment]}
    rows: {conventional: [], b-1.0: [], bcos: [], b-2.5: []}

claims:
  - claim: A B-cos classifier loses at most two points of accuracy.
    run: accuracy
    first: [bcos]
    says: no worse
    margin: 0.02
    second: [conventional]
    tasks: *tasks
    metrics: [accuracy]
  - claim: B-cos is more faithful than attention, IxG and sequential IG on a conventional model.
    run: explanations
    first: [bcos/bcos]
    says: better
    second: [conventional]
    explainers: [attention, ixg, sig]
    tasks: *tasks
    metrics: *faithfulness
  - claim: B-cos is more faithful than DecompX on a conventional model.
    run: explanations
    first: [bcos/bcos]
    says: better
    second: [conventional/decompx]
    tasks: *tasks
    metrics: *faithfulness
  - claim: B-cos is more faithful than Shapley sampling and LIME on a conventional model.
    run: samplers
    first: [bcos/bcos]
    says: better
    second: [conventional]
    explainers: [shapley-sampling, lime]
    tasks: *tasks
    metrics: *faithfulness
  - claim: B-cos is more faithful than the one-pass explainers and sequential IG after Saloss.
    run: explanations
    first: [bcos/bcos]
    says: better
    second: [saloss]
    explainers: [attention, ixg, sig, decompx]
    tasks: *tasks
    metrics: *faithfulness
  - claim: B-cos is more faithful than the samplers after Saloss.
    run: samplers
    first: [bcos/bcos]
    says: better
    second: [saloss]
    explainers: [shapley-sampling, lime]
    tasks: *tasks
    metrics: *faithfulness
  - claim: On the B-cos model, its own explanation is more faithful than IxG.
    run: explanations
    first: [bcos/bcos]
    says: better
    second: [bcos/ixg]
    tasks: *tasks
    metrics: *faithfulness
  - claim: B-cos is more faithful than W(x)x of a conventional model.
    run: explanations
    first: [bcos/bcos]
    says: better
    second: [conventional/cp-lrp]
    tasks: [hatexplain]
    metrics: *faithfulness
  - claim: Without alignment pressure, explanations are less faithful.
    run: explanations
    first: [b-1.0/bcos]
    says: worse
    second: [bcos/bcos]
    tasks: [hatexplain]
    metrics: *faithfulness
  - claim: Binary cross-entropy raises comprehensiveness.
    run: explanations
    first: [bcos/bcos]
    says: better
    second: [cross-entropy/bcos]
    tasks: [hatexplain]
    metrics: [comprehensiveness]
  - claim: Removing the biases and the head's activation makes explanations more faithful.
    run: explanations
    first: [bcos/bcos]
    says: better
    second: [without-adaptations/bcos]
    tasks: [hatexplain]
    metrics: *faithfulness
  - claim: A large B lowers comprehensiveness.
    run: explanations
    first: [b-2.5/bcos]
    says: worse
    second: [bcos/bcos]
    tasks: [hatexplain]
    metrics: [comprehensiveness]
  - claim: A larger B gives sparser explanations.
    run: explanations
    first: [bcos/bcos, b-2.5/bcos]
    says: lower
    second: [b-1.0/bcos]
    tasks: [hatexplain]
    metrics: [entropy]
  - claim: A larger B aligns the weights with their inputs.
    run: explanations
    first: [bcos, b-2.5]
    says: higher
    second: [conventional, b-1.0]
    tasks: [hatexplain]
    metrics: [alignment]
  - claim: A large B favours the commonest label.
    run: accuracy
    first: [b-2.5]
    says: higher
    second: [conventional]
    tasks: [hatexplain]
    metrics: [label_bias]
  - claim: A large B puts more of the explanation on special tokens.
    run: explanations
    first: [b-2.5/bcos]
    says: higher
    second: [bcos/bcos]
    tasks: [hatexplain]
    metrics: [special_token_share]

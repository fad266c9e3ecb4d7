title: Explanation Regularisation through the Lens of Attributions
about: >-
  Does training towards human rationales change what a classifier relies on, or only the guide? The
  paper trains BigBird for 25 epochs, with 15 seeds. The paper's scale here has RoBERTa, from which
  that model was made, since ALTI and DecompX need full attention. The small scale trains a
  six-layer MiniLM for one epoch, at a higher rate. For the guide ATT, a larger strength takes the
  place of the paper's sharpening. For constrained ATTR, the multiplier moves five times as fast.
  The baseline is trained and selected as the guided models are, with a strength of 0. Scores in
  domain are on the test split, where the paper has the validation split. The task yelp_hat stands
  in for the paper's own 50 Yelp reviews. Agreement is Kendall's tau with another baseline, which
  has another seed, so the baseline's row shows what the seed alone does.
start: {small: sentence-transformers/all-MiniLM-L6-v2, paper: FacebookAI/roberta-base}
tasks: {sst: null}
seeds: {small: [0, 1, 2], paper: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14]}

lists:
  er: &er {kind: er, preset: {small: default, paper: paper}}
  rate: &rate {rate: {small: 1.0e-4, paper: 2.0e-5}}
  higher-rate: &higher-rate {rate: {small: 1.0e-4, paper: 3.0e-5}}
  constrained: &constrained {objective: constrained, mu_rate: 0.1}
  explainers: &explainers [attention, rollout, ixg, alti, decompx, decompx-norm]
  unguided: &unguided [ixg, alti, decompx, decompx-norm]
  other-domains: &other-domains [movies, imdb, yelp]
  models: &models
    baseline: []
    joint-att: []
    joint-attr: []
    joint-ixg: []
    constrained-att: []
    constrained-attr: []
    constrained-ixg: []

models:
  baseline: {<<: *er, set: {<<: *higher-rate, strength: 0}}
  another-baseline: {<<: *er, set: {<<: *higher-rate, strength: 0}, seed_offset: 100}
  joint-att: {<<: *er, set: *rate}
  # The paper makes its claims on these two at its own strength, and shows that more moves them.
  joint-attr:
    {<<: *er, set: {<<: *higher-rate, guide: attr, strength: 1, epochs: {small: 1, paper: 15}}}
  joint-ixg: {<<: *er, set: {<<: *rate, guide: ixg, strength: 1}, passes: 9}
  # Each of these first trains for the explanation alone, to find its bound.
  constrained-att:
    <<: *er
    set: {<<: [*constrained, *rate], mu_rate: {small: 0.1, paper: 0.05}}
    passes: {small: 6, paper: 12}
  constrained-attr:
    <<: *er
    # On the selection data, one epoch ends outside the bound at 0.1, and barely inside at 0.3.
    set: {<<: [*constrained, *higher-rate], guide: attr, mu_rate: {small: 0.5, paper: 0.1}}
    passes: {small: 6, paper: 12}
  constrained-ixg:
    <<: *er
    set: {<<: [*constrained, *rate], guide: ixg}
    passes: {small: 18, paper: 36}

runs:
  in-domain:
    metrics: [macro_f1]
    explainers: &no-explainer
      baseline: [random]
      joint-att: [random]
      joint-attr: [random]
      joint-ixg: [random]
      constrained-att: [random]
      constrained-attr: [random]
      constrained-ixg: [random]
  out-of-domain:
    tasks: {sst: *other-domains}
    metrics: [macro_f1]
    limit: {small: 300, paper: 5000}
    explainers: *no-explainer
  plausibility:
    protocol: er
    tasks: {sst: [sst, yelp_hat]}
    metrics: [plausibility_auc]
    limit: {small: 100, paper: null}
    agreement_with: another-baseline
    explainers:
      another-baseline: *explainers
      baseline: *explainers
      joint-att: *explainers
      joint-attr: *explainers
      joint-ixg: *explainers
      constrained-att: *explainers
      constrained-attr: *explainers
      constrained-ixg: *explainers

tables:
  - title: Macro-F1 in and out of domain
    source: Table 2
    runs: [in-domain, out-of-domain]
    rows_are: [model]
    columns: {task: [sst, movies, imdb, yelp], metric: [macro_f1]}
    rows:
      baseline: [94.36, 91.01, 91.20, 94.41]
      joint-att: [94.33, 93.10, 91.87, 95.09]
      joint-attr: [94.09, 92.72, 91.88, 94.77]
      joint-ixg: [94.13, 91.11, 91.30, 94.72]
      constrained-att: [94.45, 90.59, 90.65, 94.52]
      constrained-attr: [91.11, 89.56, 89.19, 92.40]
      constrained-ixg: [91.59, 75.80, 83.35, 88.99]
  - title: Plausibility in domain
    source: Table 3
    runs: [plausibility]
    rows_are: [model]
    columns: {explainer: *explainers, task: [sst], metric: [plausibility_auc]}
    rows:
      baseline: [35.6, 27.9, 50.7, 59.0, 58.5, 57.5]
      joint-att: [78.6, 27.9, 50.6, 64.5, 58.4, 57.8]
      joint-attr: [37.0, 28.7, 50.8, 60.2, 58.6, 57.4]
      joint-ixg: [44.6, 27.6, 53.8, 61.7, 58.0, 57.6]
      constrained-att: [87.6, 28.2, 51.5, 68.3, 57.6, 56.8]
      constrained-attr: [63.2, 89.1, 67.6, 87.9, 76.9, 81.3]
      constrained-ixg: [63.9, 42.9, 81.5, 74.8, 61.3, 64.8]
  - title: Plausibility out of domain
    source: Table 4, on its own Yelp reviews
    runs: [plausibility]
    rows_are: [model]
    columns: {explainer: *explainers, task: [yelp_hat], metric: [plausibility_auc]}
    rows:
      baseline: [51.9, 37.1, 51.5, null, null, null]
      joint-att: [69.7, 36.4, 50.7, null, null, null]
      joint-attr: [52.5, 37.6, 51.7, null, null, null]
      joint-ixg: [56.5, 37.3, 53.6, null, null, null]
      constrained-att: [76.0, 37.4, 51.3, null, null, null]
      constrained-attr: [67.2, 69.4, 58.8, null, null, null]
      constrained-ixg: [60.8, 50.5, 69.8, null, null, null]
  - title: Plausibility by layer, as in Figures 4 and 13
    runs: [plausibility]
    plot: curves
    rows_are: [model]
    columns:
      explainer: [attention, rollout, alti, decompx-norm]
      task: [sst]
      metric: [plausibility_auc]
    rows: *models
  - title: Agreement with another baseline in domain, as in Figure 9
    runs: [plausibility]
    rows_are: [model]
    columns: {explainer: *explainers, task: [sst], metric: [agreement]}
    rows: *models
  - title: Agreement with another baseline out of domain, as in Figure 3
    runs: [plausibility]
    rows_are: [model]
    columns: {explainer: *explainers, task: [yelp_hat], metric: [agreement]}
    rows: *models

claims:
  - claim: Joint training keeps F1 in domain, within two points.
    run: in-domain
    first: [joint-att, joint-attr, joint-ixg]
    says: same
    margin: 0.02
    second: [baseline]
    tasks: [sst]
    metrics: [macro_f1]
  - claim: Joint training with the guide ATT raises F1 out of domain.
    run: out-of-domain
    first: [joint-att]
    says: better
    second: [baseline]
    tasks: *other-domains
    metrics: [macro_f1]
  - claim: Guiding attention makes attention more plausible.
    run: plausibility
    first: [joint-att, constrained-att]
    says: better
    second: [baseline]
    explainers: [attention]
    tasks: [sst, yelp_hat]
    metrics: [plausibility_auc]
  - claim: Guiding attention moves the plausibility of rollout, IxG and DecompX by under five points.
    run: plausibility
    first: [joint-att, constrained-att]
    says: same
    margin: 0.05
    second: [baseline]
    explainers: [rollout, ixg, decompx, decompx-norm]
    tasks: [sst]
    metrics: [plausibility_auc]
  - claim: Joint training with ATT changes the other explainers no more than a new seed does, within five points.
    run: plausibility
    first: [joint-att]
    says: no worse
    margin: 0.05
    second: [baseline]
    explainers: *unguided
    tasks: [sst, yelp_hat]
    metrics: [agreement]
  - claim: Joint training with the guide ATTR moves rollout's plausibility by under five points.
    run: plausibility
    first: [joint-attr/rollout]
    says: same
    margin: 0.05
    second: [baseline/rollout]
    tasks: [sst]
    metrics: [plausibility_auc]
  - claim: Joint training with the guide IxG moves IxG's plausibility by under five points.
    run: plausibility
    first: [joint-ixg/ixg]
    says: same
    margin: 0.05
    second: [baseline/ixg]
    tasks: [sst]
    metrics: [plausibility_auc]
  - claim: Constrained training with a global guide makes every explainer more plausible.
    run: plausibility
    first: [constrained-attr, constrained-ixg]
    says: better
    second: [baseline]
    explainers: *explainers
    tasks: [sst]
    metrics: [plausibility_auc]
  - claim: Constrained training with a global guide changes explanations more than a new seed does.
    run: plausibility
    first: [constrained-attr, constrained-ixg]
    says: worse
    second: [baseline]
    explainers: *unguided
    tasks: [sst]
    metrics: [agreement]
  - claim: Constrained training with a global guide lowers F1 out of domain.
    run: out-of-domain
    first: [constrained-attr, constrained-ixg]
    says: worse
    second: [baseline]
    tasks: *other-domains
    metrics: [macro_f1]

title: IvRA (Xie et al. 2024)
about: >-
  Does a module that is trained jointly with the classifier, for one criterion, beat the usual
  explainers on that criterion? The method and the protocol are reconstructions from the paper,
  whose code is not available. Consistency is xbench's token-level reading, so its sizes cannot be
  compared with the paper's. The paper trains ELECTRA for 20 epochs on all the data. The small scale
  fine-tunes a six-layer MiniLM on up to 6,000 rows, and each model goes on from that one for 1,600
  rows, the baseline too. It has xbench's soft masks and rates, and cuts IMDb to 128 tokens. The
  faithfulness losses hide tokens from attention, which is close to the deletion that is scored.
  Students are taught by the jointly trained model, with its module's maps or its attention's.
  Simulatability's loss trains only the module, so it cannot cost accuracy here, and that claim of
  the paper is not tested.
caveats:
  - The verdicts are on xbench's reconstruction. One that does not hold may be a fault of that, and
    not of the authors' method.
  - As in the paper, the rivals on faithfulness and consistency explain the baseline, which is
    another model than the one that IvRA explains.
  - The hiding of tokens, and the form and rate of the consistency loss, were chosen on SNLI's
    selection rows, after a first run had scored poorly. No form that was tried raised consistency
    above that of an untrained module.
  - At the small scale, students learn from 200 rows. On SNLI that leaves those without
    explanations little above chance.
start: {small: sentence-transformers/all-MiniLM-L6-v2, paper: google/electra-base-discriminator}
tasks: {snli: null, imdb: {small: 128, paper: 512}}
seeds: {small: [0, 1, 2], paper: [0, 1, 2, 3, 4]}
protocols:
  ivra-students:
    extends: ivra-paper
    simulatability:
      runs: 6
      rows: {small: 200, paper: 2000}
      epochs: {small: 3, paper: 10}

lists:
  joint: &joint
    kind: ivra
    preset: {small: default, paper: paper}
    start: {small: tuned, paper: null}
    passes: {small: 7, paper: 19}
  none: &none
    {mode: joint, protocol: ivra, tokens: all, min_words: 0, comprehensiveness: 0, sufficiency: 0}
  comprehensiveness: &comprehensiveness {<<: *none, comprehensiveness: 1, removal: hide}
  sufficiency: &sufficiency {<<: *none, sufficiency: 1, removal: hide}
  consistency: &consistency
    <<: *none
    consistency: 1
    consistency_loss: kl-by-position
    rate: {small: 2.0e-3, paper: 1.0e-4}
    backbone_rate: {small: 2.0e-5, paper: 1.0e-4}
  simulatability: &simulatability
    <<: *none
    simulatability: 1
    rate: {small: 2.0e-3, paper: 3.0e-5}
    backbone_rate: {small: 2.0e-5, paper: 3.0e-5}
  tuned: &tuned {kind: finetune, set: {rate: 1.0e-4}, seeds: {small: null, paper: []}}
  tasks: &tasks [imdb, snli]
  attention: &attention ["attention:layers=all", attention]
  post-hoc: &post-hoc [ixg, ig, lime]
  limit: &limit {small: 100, paper: 1000}

models:
  tuned: *tuned
  baseline:
    kind: finetune
    preset: {small: default, paper: paper}
    start: {small: tuned, paper: null}
    set: {small: {rows: 1600, batch: 10, rate: 2.0e-5, warmup: 0}, paper: {}}
  comprehensiveness-softmax: {<<: *joint, set: {<<: *comprehensiveness, normaliser: softmax}}
  comprehensiveness-sparsemax: {<<: *joint, set: {<<: *comprehensiveness, normaliser: sparsemax}}
  sufficiency-softmax: {<<: *joint, set: {<<: *sufficiency, normaliser: softmax}}
  sufficiency-sparsemax: {<<: *joint, set: {<<: *sufficiency, normaliser: sparsemax}}
  consistency-softmax: {<<: *joint, set: {<<: *consistency, normaliser: softmax}}
  consistency-sparsemax: {<<: *joint, set: {<<: *consistency, normaliser: sparsemax}}
  simulatability-softmax: {<<: *joint, set: {<<: *simulatability, normaliser: softmax}}
  simulatability-sparsemax: {<<: *joint, set: {<<: *simulatability, normaliser: sparsemax}}
  # What the models that learned IMDb are compared with on SST-2.
  tuned-on-sst2: {<<: *tuned, tasks: [imdb], learns: sst2, passes: 1}
  trained-on-sst2:
    <<: *joint
    start: {small: tuned-on-sst2, paper: null}
    tasks: [imdb]
    learns: sst2
    set: {<<: *comprehensiveness, normaliser: sparsemax}

runs:
  accuracy:
    metrics: [accuracy]
    limit: {small: 1000, paper: null}
    explainers:
      baseline: [random]
      comprehensiveness-softmax: [random]
      comprehensiveness-sparsemax: [random]
      sufficiency-softmax: [random]
      sufficiency-sparsemax: [random]
      consistency-softmax: [random]
      consistency-sparsemax: [random]
      simulatability-softmax: [random]
      simulatability-sparsemax: [random]
  explanations:
    protocol: ivra-paper
    metrics: [comprehensiveness, sufficiency, consistency]
    limit: *limit
    first_seed_only: {small: [lime], paper: []}
    explainers:
      baseline: ["attention:layers=all", attention, ixg, ig, lime, random]
      comprehensiveness-softmax: [ivra, attention]
      comprehensiveness-sparsemax: [ivra, attention]
      sufficiency-softmax: [ivra, attention]
      sufficiency-sparsemax: [ivra, attention]
      consistency-softmax: [ivra, attention]
      consistency-sparsemax: [ivra, attention]
  students:
    protocol: ivra-students
    metrics: [simulatability]
    limit: {small: 300, paper: 2000}
    explainers:
      simulatability-softmax: [ivra, attention]
      simulatability-sparsemax: [ivra, attention]
  transfer:
    protocol: ivra-paper
    tasks: {imdb: [sst2]}
    metrics: [comprehensiveness]
    limit: *limit
    explainers:
      comprehensiveness-sparsemax: [ivra, attention, random]
      trained-on-sst2: [ivra, attention]

tables:
  - title: Comprehensiveness
    source: Table 2, with ELECTRA
    runs: [explanations]
    rows_are: [model, explainer]
    columns: {task: *tasks, metric: [comprehensiveness]}
    rows:
      baseline/attention:layers=all: [11.5, 9.9]
      baseline/attention: [11.5, 9.7]
      baseline/ixg: [13.0, 10.1]
      baseline/ig: [14.8, 17.5]
      baseline/lime: [13.9, 17.9]
      comprehensiveness-softmax/ivra: [32.3, 42.7]
      comprehensiveness-sparsemax/ivra: [27.3, 36.0]
      comprehensiveness-softmax/attention: []
      comprehensiveness-sparsemax/attention: []
      baseline/random: []
  - title: Sufficiency
    source: Table 10, with GPT-2
    runs: [explanations]
    rows_are: [model, explainer]
    columns: {task: *tasks, metric: [sufficiency]}
    rows:
      baseline/attention:layers=all: [18.3, 63.5]
      baseline/attention: [14.3, 74.7]
      baseline/ixg: [21.9, 54.9]
      baseline/ig: [19.7, 60.4]
      baseline/lime: [15.3, 44.2]
      sufficiency-softmax/ivra: [13.6, 44.8]
      sufficiency-sparsemax/ivra: [5.3, 34.7]
      sufficiency-softmax/attention: []
      sufficiency-sparsemax/attention: []
      baseline/random: []
  - title: Consistency
    source: Table 4
    runs: [explanations]
    rows_are: [model, explainer]
    columns: {task: *tasks, metric: [consistency]}
    rows:
      baseline/attention:layers=all: [30.2, 21.1]
      baseline/attention: [31.2, 13.8]
      baseline/ixg: [29.6, 23.0]
      baseline/ig: [31.9, 23.2]
      baseline/lime: [33.8, 27.3]
      consistency-softmax/ivra: [37.8, 33.6]
      consistency-sparsemax/ivra: [36.6, 35.7]
      baseline/random: []
  - title: Simulatability
    source: Table 1
    runs: [students]
    rows_are: [model, explainer]
    columns: {task: *tasks, metric: [simulatability, simulatability_none, simulatability_random]}
    rows:
      simulatability-softmax/attention: [91.6, null, null, 90.8, null, null]
      simulatability-softmax/ivra: [92.8, null, null, 92.2, null, null]
      simulatability-sparsemax/attention: [91.6, null, null, 90.8, null, null]
      simulatability-sparsemax/ivra: [94.4, null, null, 93.9, null, null]
  - title: Accuracy
    source: Table 5, which does not name the normaliser
    runs: [accuracy]
    rows_are: [model]
    columns: {task: *tasks, metric: [accuracy]}
    rows:
      baseline: [95.4, 91.2]
      comprehensiveness-softmax: [93.1, 87.5]
      comprehensiveness-sparsemax: [93.1, 87.5]
      sufficiency-softmax: [95.2, 90.3]
      sufficiency-sparsemax: [95.2, 90.3]
      consistency-softmax: [87.6, 84.7]
      consistency-sparsemax: [87.6, 84.7]
      simulatability-softmax: [95.0, 89.8]
      simulatability-sparsemax: [95.0, 89.8]
  - title: Transfer from IMDb to SST-2, as in Figure 8
    runs: [transfer]
    rows_are: [model, explainer]
    columns: {task: [sst2], metric: [accuracy, comprehensiveness]}
    rows:
      comprehensiveness-sparsemax/ivra: []
      comprehensiveness-sparsemax/attention: []
      comprehensiveness-sparsemax/random: []
      trained-on-sst2/ivra: []
      trained-on-sst2/attention: []

claims:
  - claim: Trained for comprehensiveness, IvRA beats attention on it.
    run: explanations
    first: [comprehensiveness-softmax/ivra, comprehensiveness-sparsemax/ivra]
    says: better
    second: [baseline]
    explainers: *attention
    tasks: *tasks
    metrics: [comprehensiveness]
  - claim: Trained for comprehensiveness, IvRA beats IxG, IG and LIME on it.
    run: explanations
    first: [comprehensiveness-softmax/ivra, comprehensiveness-sparsemax/ivra]
    says: better
    second: [baseline]
    explainers: *post-hoc
    tasks: *tasks
    metrics: [comprehensiveness]
  - claim: Trained for sufficiency, IvRA beats attention on it.
    run: explanations
    first: [sufficiency-softmax/ivra, sufficiency-sparsemax/ivra]
    says: better
    second: [baseline]
    explainers: *attention
    tasks: *tasks
    metrics: [sufficiency]
  - claim: Trained for sufficiency, IvRA beats IxG, IG and LIME on it.
    run: explanations
    first: [sufficiency-softmax/ivra, sufficiency-sparsemax/ivra]
    says: better
    second: [baseline]
    explainers: *post-hoc
    tasks: *tasks
    metrics: [sufficiency]
  - claim: Trained for consistency, IvRA beats attention on it.
    run: explanations
    first: [consistency-softmax/ivra, consistency-sparsemax/ivra]
    says: better
    second: [baseline]
    explainers: *attention
    tasks: *tasks
    metrics: [consistency]
  - claim: Trained for consistency, IvRA beats IxG, IG and LIME on it.
    run: explanations
    first: [consistency-softmax/ivra, consistency-sparsemax/ivra]
    says: better
    second: [baseline]
    explainers: *post-hoc
    tasks: *tasks
    metrics: [consistency]
  - claim: Softmax gives more comprehensive explanations than sparsemax.
    run: explanations
    first: [comprehensiveness-softmax/ivra]
    says: better
    second: [comprehensiveness-sparsemax/ivra]
    tasks: *tasks
    metrics: [comprehensiveness]
  - claim: Sparsemax gives more sufficient explanations than softmax.
    run: explanations
    first: [sufficiency-sparsemax/ivra]
    says: better
    second: [sufficiency-softmax/ivra]
    tasks: *tasks
    metrics: [sufficiency]
  - claim: With softmax, IvRA teaches a student better than attention does.
    run: students
    first: [simulatability-softmax/ivra]
    says: better
    second: [simulatability-softmax/attention]
    tasks: *tasks
    metrics: [simulatability]
  - claim: With sparsemax, IvRA teaches a student better than attention does.
    run: students
    first: [simulatability-sparsemax/ivra]
    says: better
    second: [simulatability-sparsemax/attention]
    tasks: *tasks
    metrics: [simulatability]
  - claim: Training for sufficiency costs at most two points of accuracy.
    run: accuracy
    first: [sufficiency-softmax, sufficiency-sparsemax]
    says: no worse
    margin: 0.02
    second: [baseline]
    tasks: *tasks
    metrics: [accuracy]
  - claim: Training for comprehensiveness costs at most four points of accuracy.
    run: accuracy
    first: [comprehensiveness-softmax, comprehensiveness-sparsemax]
    says: no worse
    margin: 0.04
    second: [baseline]
    tasks: *tasks
    metrics: [accuracy]
  - claim: Training for consistency costs accuracy.
    run: accuracy
    first: [consistency-softmax, consistency-sparsemax]
    says: worse
    second: [baseline]
    tasks: *tasks
    metrics: [accuracy]
  - claim: A module that learned IMDb still beats attention on SST-2.
    run: transfer
    first: [comprehensiveness-sparsemax/ivra]
    says: better
    second: [comprehensiveness-sparsemax/attention]
    tasks: [sst2]
    metrics: [comprehensiveness]

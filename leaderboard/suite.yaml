description: The published leaderboard. docs/suites.md says how to run and extend it.

lists:
  # About one to three passes per example.
  one-pass: &one-pass [random, ixg, grad-norm, attention, rollout, attnlrp]
  mixings: &mixings [globenc, alti]
  full: &full [ig, lime, shap]
  fast-samplers: &fast-samplers [lime-fast, shap-fast]
  fitted: &fitted [aml, faml, best-of-random, ivra]
  other-decompx: &other-decompx [decompx-norm, decompx-bias-token]
  other-perturbations: &other-perturbations [sig, shapley-sampling]
  other-fitted: &other-fitted [aml-budget, aml-full, smat]
  top-fifth: &top-fifth [comprehensiveness, sufficiency]

grids:
  # sst2 has the most methods, on the most metrics.
  - &sst2
    part: sst2
    tasks: sst2
    limit: 200
    metrics: [*top-fifth, aopc_comprehensiveness, aopc_sufficiency, log_odds, consistency]
    explainers: [*one-pass, *mixings, decompx, occlusion, ig-fast]
  - {<<: *sst2, part: sst2-full, explainers: *full}
  - {<<: *sst2, part: sst2-fitted, explainers: *fitted}
  - {<<: *sst2, part: sst2-bcos, explainers: [bcos, random]}
  - {<<: *sst2, part: sst2-seqpg, metrics: seqpg, explainers: [*one-pass, bcos, aml, ivra]}
  # The same attributions under other rules: words in place of tokens, and sizes rounded up.
  - <<: *sst2
    part: sst2-eraser
    protocols: eraser
    metrics: aopc_comprehensiveness
    explainers: [random, ixg, rollout, attnlrp, decompx, occlusion, *full, aml]

  - &sst
    part: sst
    tasks: sst
    limit: 200
    metrics: [*top-fifth, plausibility_auc]
    explainers: [*one-pass, *mixings, decompx, ig-fast]
  - &hatexplain {<<: *sst, part: hatexplain, tasks: hatexplain, limit: 100}
  - {<<: *hatexplain, part: hatexplain-bcos, explainers: [bcos, random]}
  - {<<: *sst, part: esnli, tasks: esnli, limit: 100}
  - {part: ag_news, tasks: ag_news, limit: 100, metrics: *top-fifth, explainers: *one-pass}
  - {<<: *sst, part: movies, tasks: movies, limit: 30, explainers: *one-pass}
  - {part: squad, tasks: squad, limit: 100, metrics: comprehensiveness,
     explainers: [*one-pass, predicted-span]}
  # The limit is for each of BLiMP's nine subsets.
  - &blimp {part: blimp, tasks: blimp, limit: 100, metrics: mrr,
            explainers: [*one-pass, logit, alti-logit]}
  - {<<: *blimp, part: blimp-controls, explainers: [first, last, longest]}
  - {<<: *blimp, part: ioi, tasks: ioi,
     explainers: [*one-pass, logit, alti-logit, occlusion, ig-fast]}

  # The page's example browser shows these texts, which are xbench's own.
  - {<<: *sst, part: demo, tasks: demo, limit: 30, ceiling: true,
     explainers: [*one-pass, *mixings, decompx, occlusion, ig-fast]}

  # Every other explainer that applies. To add one of these cells, give it a grid above.
  - &costly
    left_out: for cost
    tasks: [sst2, sst, hatexplain, esnli, ag_news, movies, demo]
    explainers: [*fast-samplers, *other-decompx, *other-perturbations, *other-fitted]
  - {<<: *costly, tasks: sst2, metrics: seqpg,
     explainers: [*mixings, decompx, occlusion, ig-fast, *full, faml, best-of-random]}
  - {<<: *costly, tasks: [sst, hatexplain, esnli, ag_news, movies, squad],
     explainers: [occlusion, *full, *fitted]}
  - {<<: *costly, tasks: [sst, esnli, ag_news, movies, blimp, ioi, demo], explainers: bcos}
  - {<<: *costly, tasks: demo, explainers: [*full, *fitted]}
  - {<<: *costly, tasks: [ag_news, movies], explainers: [*mixings, decompx, ig-fast]}
  - {<<: *costly, tasks: squad,
     explainers: [*mixings, ig-fast, *other-perturbations, *other-fitted]}
  - {<<: *costly, tasks: blimp, explainers: [occlusion, ig-fast]}
  - {<<: *costly, tasks: [blimp, ioi],
     explainers: [*full, *fast-samplers, *other-perturbations, best-of-random]}

description: The published leaderboard. docs/suites.md says how to run and extend it.

lists:
  # About one to three passes per example.
  one-pass: &one-pass [random, ixg, grad-norm, attention, rollout, attnlrp]
  mixings: &mixings [globenc, alti]
  decompx: &decompx [decompx, decompx-norm, decompx-bias-token]
  occlusions: &occlusions [occlusion, sig]
  fast: &fast [ig-fast, lime-fast, shap-fast]
  full: &full [ig, lime, shap, shapley-sampling]
  fitted: &fitted [aml, faml, best-of-random, aml-budget, ivra, smat]
  logit-lenses: &logit-lenses [logit, alti-logit]
  all-five: &all-five [comprehensiveness, sufficiency, aopc_comprehensiveness, aopc_sufficiency,
                       log_odds]
  top-fifth: &top-fifth [comprehensiveness, sufficiency]

grids:
  # sst2 has the most methods, on the most metrics.
  - &sst2
    part: sst2
    tasks: sst2
    limit: 200
    metrics: [*all-five, consistency]
    explainers: [*one-pass, *mixings, decompx, occlusion, ig-fast]
  - {<<: *sst2, part: sst2-ig, explainers: ig}
  - {<<: *sst2, part: sst2-lime, explainers: lime}
  - {<<: *sst2, part: sst2-shap, explainers: shap}
  - {<<: *sst2, part: sst2-aml, explainers: aml}
  - {<<: *sst2, part: sst2-faml, explainers: [faml, best-of-random]}
  - {<<: *sst2, part: sst2-ivra, explainers: ivra}
  - {<<: *sst2, part: sst2-bcos, explainers: [bcos, random]}
  - {<<: *sst2, part: sst2-seqpg, metrics: seqpg, explainers: [*one-pass, bcos, aml, ivra]}
  # The same attributions under other rules: words in place of tokens, and sizes rounded up.
  - <<: *sst2
    part: sst2-eraser
    protocols: eraser
    metrics: aopc_comprehensiveness
    explainers: [random, ixg, rollout, attnlrp, decompx, occlusion, ig, lime, shap, aml]

  - &sst
    part: sst
    tasks: sst
    limit: 200
    metrics: [*top-fifth, plausibility_auc]
    explainers: [*one-pass, *mixings]
  - &hatexplain {<<: *sst, part: hatexplain, tasks: hatexplain, limit: 100}
  - {<<: *hatexplain, part: hatexplain-bcos, explainers: [bcos, random]}
  - {<<: *sst, part: esnli, tasks: esnli, limit: 100}
  - {part: ag_news, tasks: ag_news, limit: 100, metrics: *top-fifth, explainers: *one-pass}
  - {<<: *sst, part: movies, tasks: movies, limit: 30, explainers: *one-pass}
  - {part: squad, tasks: squad, limit: 100, metrics: comprehensiveness,
     explainers: [*one-pass, predicted-span]}
  # The limit is for each of BLiMP's nine subsets.
  - &blimp {part: blimp, tasks: blimp, limit: 100, metrics: mrr,
            explainers: [*one-pass, *logit-lenses]}
  - {<<: *blimp, part: ioi, tasks: ioi}

  - {<<: *sst, part: sst-more, explainers: [decompx, ig-fast]}
  - {<<: *hatexplain, part: hatexplain-more, explainers: [decompx, ig-fast]}
  - {<<: *sst, part: esnli-more, tasks: esnli, limit: 100, explainers: [decompx, ig-fast]}
  - {part: ag_news-more, tasks: ag_news, limit: 100, metrics: *top-fifth, explainers: [*mixings, decompx, ig-fast]}
  - {<<: *blimp, part: ioi-more, tasks: ioi, explainers: [occlusion, ig-fast]}
  - {<<: *blimp, part: blimp-more, explainers: [occlusion]}
  - {<<: *sst2, part: sst2-variants, explainers: [sig, decompx-norm]}
  - {<<: *sst2, part: sst2-smat, explainers: [smat]}
  - {<<: *sst2, part: sst2-aml-budget, explainers: [aml-budget]}

  # The page's example browser shows these texts, which are xbench's own.
  - {<<: *sst, part: demo, tasks: demo, limit: 30, ceiling: true,
     explainers: [*one-pass, *mixings, decompx, occlusion, ig-fast]}

  # Tables give these reasons for the cells that have no scores. To add one, give it a grid above.
  - &costly {tasks: sst2, explainers: [decompx-norm, decompx-bias-token, sig, *full, faml,
                                       best-of-random, aml-budget, smat],
             left_out: too costly for two cores}
  - {<<: *costly, metrics: seqpg, explainers: [*mixings, *decompx, *occlusions, *fast]}
  - {<<: *costly, tasks: [ag_news, movies], explainers: *mixings}
  - {<<: *costly, tasks: [sst, hatexplain, esnli, ag_news, movies],
     explainers: [*decompx, *occlusions, *fast, *full, *fitted, bcos]}
  - {<<: *costly, tasks: squad, explainers: [*mixings, *occlusions, ig-fast, *full, *fitted]}
  - {<<: *costly, tasks: [blimp, ioi], explainers: [*occlusions, *fast, *full, bcos]}
  - {tasks: sst2, explainers: aml-full, left_out: its search needs a GPU}

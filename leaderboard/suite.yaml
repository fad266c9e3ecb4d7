description: The published leaderboard. docs/suites.md says how to run and extend it.

lists:
  controls: &controls [random, first, last, longest]
  # About one to three passes per example.
  one-pass: &one-pass [ixg, grad-norm, attention, rollout, grad-attention, attnlrp, cp-lrp, gim]
  basic: &basic [random, ixg, grad-norm, attention, rollout, attnlrp]
  mixings: &mixings [globenc, alti]
  cheap: &cheap [*controls, *one-pass, *mixings]
  full: &full [ig, lime, shap]
  fast: &fast [ig-fast, lime-fast, shap-fast]
  fast-samplers: &fast-samplers [lime-fast, shap-fast]
  fitted: &fitted [bcos-folded, ivra, aml]
  tuned: &tuned [faml, best-of-random]
  other-decompx: &other-decompx [decompx-norm, decompx-bias-token]
  other-perturbations: &other-perturbations [sig, shapley-sampling]
  other-fitted: &other-fitted [aml-budget, aml-full, faml-by-loss, smat]
  top-fifth: &top-fifth [comprehensiveness, sufficiency]
  faithfulness: &faithfulness
    [*top-fifth, aopc_comprehensiveness, aopc_sufficiency, log_odds, consistency]

grids:
  # sst2 has the most methods, on the most metrics.
  - &sst2
    part: sst2
    tasks: sst2
    limit: 200
    metrics: *faithfulness
    explainers: [*cheap, decompx, occlusion, *fast]
  - {<<: *sst2, part: sst2-full, explainers: *full}
  - &sst2-fitted {<<: *sst2, part: sst2-fitted, seeds: [0, 1, 2], explainers: *fitted}
  - {<<: *sst2-fitted, part: sst2-tuned, explainers: *tuned}
  - {<<: *sst2-fitted, part: sst2-other-fitted, explainers: [aml-budget, faml-by-loss, smat]}
  - {<<: *sst2, part: sst2-variants, explainers: [*other-decompx, sig, smoothgrad, gradient-shap]}
  - &sst2-pairs {<<: *sst2, part: sst2-pairs, metrics: seqpg, pairs: 50, explainers: *cheap}
  - {<<: *sst2-pairs, part: sst2-fitted, seeds: [0, 1, 2], explainers: *fitted}
  - {<<: *sst2-pairs, part: sst2-full-pairs, explainers: [decompx, *full]}
  # The trained B-cos model, under its own explanation and under the post-hoc ones that it allows.
  - <<: *sst2
    part: sst2-bcos
    both_models: true
    explainers: [bcos, random, ixg, grad-norm, attention, rollout, grad-attention, occlusion, *fast]
  - {<<: *sst2-pairs, part: sst2-bcos, both_models: true,
     explainers: [bcos, random, ixg, attention]}
  # The same attributions under other rules: words in place of tokens, and sizes rounded up.
  - <<: *sst2
    part: sst2-eraser
    protocols: eraser
    metrics: aopc_comprehensiveness
    explainers: [random, ixg, rollout, attnlrp, decompx, occlusion, *full, aml]
  # A search for the best ranking of each example, which shows how much room is left.
  - {<<: *sst2, part: sst2-ceiling, ceiling: true, metrics: [*top-fifth, log_odds],
     explainers: random}

  - &sst
    part: sst
    tasks: sst
    limit: 200
    metrics: [*faithfulness, plausibility_auc, mrr]
    explainers: [*cheap, decompx, *fast, *fitted]
  - &sst-pairs {<<: *sst, metrics: seqpg, pairs: 50, explainers: [*cheap, *fitted]}
  - {<<: *sst, part: esnli, tasks: esnli}
  - {<<: *sst, part: hatexplain, tasks: hatexplain}
  - {<<: *sst-pairs, part: hatexplain, tasks: hatexplain}
  - {<<: *sst, part: ag_news, tasks: ag_news, metrics: *faithfulness}
  - {<<: *sst-pairs, part: ag_news, tasks: ag_news}
  # Long reviews, by token and then by sentence, which the samplers can afford.
  - &movies {part: movies, tasks: movies, limit: 30, metrics: [*top-fifth, plausibility_auc],
             explainers: *basic}
  - {<<: *movies, part: movies-sentences, protocols: leaderboard/by-sentence.yaml,
     explainers: [*controls, *one-pass, "lime:unit=sentence", "shap:unit=sentence"]}
  # Removing a fifth of a passage leaves no answer, so comprehensiveness would be saturated.
  - {part: squad, tasks: squad, limit: 100, metrics: [sufficiency, aopc_sufficiency, log_odds],
     explainers: [*cheap, predicted-span]}
  # The limit is for each of BLiMP's nine subsets.
  - &blimp {part: blimp, tasks: blimp, limit: 100, metrics: mrr,
            explainers: [*controls, *one-pass, logit, alti-logit]}
  - {<<: *blimp, part: ioi, tasks: ioi,
     explainers: [*controls, *one-pass, logit, alti-logit, occlusion, *fast]}

  - {part: shortcuts, tasks: sst2, plant: [token, context, pair], limit: 100,
     explainers: [*cheap, decompx, occlusion, *fast]}

  # Generated answers. A row of xquad-swapped counts only if the model repeats the planted name.
  - &answers
    part: xquad-swapped
    tasks: xquad-swapped
    limit: 100
    explainers:
      [*controls, overlap, ixg, grad-norm, attention, attnlrp, cp-lrp, gim, leave-one-out,
       contextcite, at2]
  - {<<: *answers, part: xquad-swapped-decoder, models: HuggingFaceTB/SmolLM2-135M-Instruct}
  - {<<: *answers, part: xquad, tasks: xquad}

  # One table for each other head.
  - {part: go_emotions, tasks: go_emotions, limit: 100,
     explainers: [*cheap, decompx, occlusion, *fast, *full, shapley-sampling, partition-shap]}
  - {part: stsb, tasks: stsb, limit: 100, explainers: [*cheap, decompx, occlusion, *fast]}
  - {part: uner, tasks: uner, limit: 100, explainers: [*cheap, entity, occlusion, ig-fast]}

  # The page's example browser shows these texts, which are xbench's own.
  - {<<: *movies, part: demo, tasks: demo, ceiling: true,
     explainers: [*basic, *mixings, decompx, occlusion, ig-fast]}

  # Every other explainer that applies. To add one of these cells, give it a grid above.
  - &costly
    left_out: for cost
    tasks: [sst2, sst, hatexplain, esnli, ag_news, movies, demo]
    explainers: [*fast-samplers, *other-decompx, *other-perturbations, *other-fitted]
  - {<<: *costly, tasks: sst2, metrics: seqpg,
     explainers: [occlusion, *fast, *tuned]}
  - {<<: *costly, tasks: [sst, hatexplain, ag_news], metrics: seqpg,
     explainers: [decompx, *fast]}
  - {<<: *costly, tasks: [sst, hatexplain, esnli, ag_news, movies, squad],
     explainers: [occlusion, *full, aml, *tuned, ivra]}
  - {<<: *costly, tasks: [sst, hatexplain, esnli, ag_news, movies, blimp, ioi, demo],
     explainers: bcos}
  - {<<: *costly, tasks: demo, explainers: [*full, aml, *tuned, ivra]}
  - {<<: *costly, tasks: movies, explainers: [*mixings, decompx, ig-fast]}
  - {<<: *costly, tasks: movies, protocols: leaderboard/by-sentence.yaml,
     explainers: [*mixings, decompx, occlusion, ig, bcos, *fitted, *tuned, *other-perturbations]}
  - {<<: *costly, tasks: squad,
     explainers: [ig-fast, *other-perturbations, *other-fitted]}
  - {<<: *costly, tasks: blimp, explainers: [occlusion, *fast]}
  - {<<: *costly, tasks: [blimp, ioi],
     explainers: [*full, *other-perturbations, best-of-random]}

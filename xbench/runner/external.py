"""`xbench score`: attributions that another tool made, entered and scored like any explainer's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from xbench.console import note
from xbench.errors import UsageError
from xbench.explainers.preset import Preset
from xbench.explainers.resolve import Explainer
from xbench.identity.hashing import content_key
from xbench.metrics.protocol import load_protocol
from xbench.metrics.task_settings import pooling_by_mean
from xbench.models import Batch, Model
from xbench.models.batch import pad
from xbench.runner import benchmark, pairs
from xbench.runner.bench import Bench, load
from xbench.runner.lines import Line, wording
from xbench.runner.options import Options
from xbench.runner.provenance import RunRecord
from xbench.runner.trained import source_for
from xbench.store.schema import CEILING
from xbench.tasks import Example, Task, examples_key, read_json_records, task_from_examples
from xbench.tasks.table import label_name


def score(path: Path, name: str, task_source: Any, options: Options) -> benchmark.Asked:
    if not name.strip() or name == CEILING:
        raise UsageError(f"'{name}' cannot name an explainer. Choose another --name.")
    protocol = load_protocol(options.protocol)
    lines = [Line(origin, fields) for origin, fields in read_json_records(path)]
    if task_source is None:
        task = _task_of_texts(lines, path)
        by_id = dict(zip((example.id for example in task.examples), lines, strict=True))
    else:
        task = options.task(task_source)
        by_id = _by_example(lines, task)
    sample = [example for example in task.sample(options.limit) if example.id in by_id]
    if not sample:
        raise UsageError(f"{path} explains no example of the sample. Leave out --limit.")

    model = load(source_for(task, options), options)
    if task_source is None and model.kind == "next-token":
        task = _task_of_texts(lines, path, contrasts=True)
        sample = list(task.sample(options.limit))
    bench = Bench(task, sample, model, protocol, options)
    scores = _read_examples(bench, by_id)
    metrics, judge = benchmark.choose_metrics(bench), benchmark.judge_for(bench, {})
    if "seqpg" in metrics:
        if options.metrics or any(one.startswith(pairs.PREFIX) for one in by_id):
            with judge.session():
                scores |= _read_pairs(pairs.Pairs(bench, judge, None), bench, by_id, path)
        else:
            note(f"{path} explains no SeqPG pair, so seqpg is left out.")
            metrics.remove("seqpg")
    if any(line.fields.get("words") is not None for line in lines):
        bench.protocol = pooling_by_mean(bench.protocol)

    explainer = _as_explainer(name, scores, bench)
    job = benchmark.Job(bench, [explainer], metrics, judge)
    return benchmark.execute([job], options, RunRecord())


def _task_of_texts(lines: Sequence[Line], path: Path, contrasts: bool = False) -> Task:
    examples = []
    for index, line in enumerate(lines):
        text, pair, label = map(line.fields.get, ("text", "text_pair", "label"))
        if not isinstance(text, str) or not isinstance(pair, str | None):
            raise line.error("needs a `text`; or give its `example_id` and name the --task.")
        label = None if label is None else label_name(label)
        example = Example(line.example_id or str(index), text, pair, label, origin=line.origin)
        examples.append(replace(example, **line.next_words()) if contrasts else example)
    # Named by content, so that two tools' files on the same texts meet in one table.
    name = f"texts-{examples_key(examples)[:8]}" if examples else str(path)
    return task_from_examples(name, examples)


def _by_example(lines: Sequence[Line], task: Task) -> dict[str, Line]:
    ids = {example.id for example in task.examples}
    with_text: dict[tuple[Any, ...], list[str]] = {}
    for example in task.examples:
        with_text.setdefault(wording(example.text, example.text_pair), []).append(example.id)
    by_id: dict[str, Line] = {}
    for line in lines:
        one = line.example_id
        if one is None:
            matches = with_text.get(wording(*map(line.fields.get, ("text", "text_pair"))), [])
            if len(matches) != 1:
                raise line.error(f"needs the `example_id` of an example of '{task.name}'.")
            (one,) = matches
        if one not in ids and not one.startswith(pairs.PREFIX):
            raise line.error(
                f"names the example '{one}', which is not in {task.name} ({task.split}). "
                "`xbench export inputs` lists the ids."
            )
        if one in by_id:
            raise line.error(f"repeats the example '{one}' of {by_id[one].origin}. Keep one.")
        by_id[one] = line
    return by_id


def _read_examples(bench: Bench, by_id: Mapping[str, Line]) -> dict[str, np.ndarray]:
    """Each example's scores. Its target and rationale, where given, go on the bench."""
    scores, targets, rationales = {}, {}, {}
    for example in bench.sample:
        line, (item,) = by_id[example.id], bench.model.encode([example])
        scores[example.id] = line.scores(item)
        line.check_focus(bench.model, item)
        is_word = bench.model.kind == "next-token" and line.next_words()["target"]
        if not is_word and (target := line.target(bench.classes)) is not None:
            targets[example.id] = target
        if line.fields.get("rationale") is not None:
            marks = line.numbers("rationale", item)
            if not {*line.fields["rationale"]} <= {0, 1}:
                raise line.error("needs `rationale` as a list of 0 and 1.")
            if example.rationale is None:
                rationales[example.id] = marks > 0
            elif ((marks > 0) != item.overlapping(example.rationale)).any():
                raise line.error("has another `rationale` than the task's. Leave it out.")
    bench.pose(targets, rationales)
    return scores


def _read_pairs(
    chosen: pairs.Pairs, bench: Bench, by_id: Mapping[str, Line], path: Path
) -> dict[str, np.ndarray]:
    inputs = [chosen.input_for(place) for place in chosen.places if place.reason is None]
    for item in inputs:
        if item.example.id not in by_id:
            raise UsageError(
                f"{path} has no line for the SeqPG input '{item.example.id}'. Explain every line "
                "that `xbench export inputs --metric seqpg` writes with the same options."
            )
        if by_id[item.example.id].target(bench.classes) not in (None, item.target):
            raise by_id[item.example.id].error(f"must explain the class {item.target}.")
    return {item.example.id: by_id[item.example.id].scores(item) for item in inputs}


def _as_explainer(name: str, scores: Mapping[str, np.ndarray], bench: Bench) -> Explainer:
    def look_up(model: Model, batch: Batch) -> torch.Tensor:
        return pad([scores[item.example.id] for item in batch.inputs], torch.device("cpu"))

    content = {one: array.tolist() for one, array in scores.items()}
    key = content_key(content, bench.protocol.ranking.pooling)
    signed = any((array < 0).any() for array in scores.values())
    preset = Preset(description=name, method="", version=1, signed=signed)
    return Explainer(name, preset, look_up, {}, key, measured=False)

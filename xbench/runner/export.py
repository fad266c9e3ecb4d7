"""`xbench export inputs`: what another tool has to explain, one JSON object per line."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from xbench.console import note
from xbench.errors import UsageError
from xbench.files import atomic_write
from xbench.metrics.protocol import load_protocol
from xbench.models import Encoded
from xbench.models.prompted import Prompted
from xbench.runner import benchmark, pairs
from xbench.runner.bench import Bench, load
from xbench.runner.options import Options
from xbench.runner.trained import source_for


def export_inputs(task_source: Any, output: Path, options: Options) -> None:
    protocol = load_protocol(options.protocol)
    task = options.task(task_source)
    if output.exists() and Path(task.name).exists() and output.samefile(task.name):
        raise UsageError(f"{output} is the task's own file. Choose another --output.")
    model = load(source_for(task, options), options)
    bench = Bench(task, task.sample(options.limit), model, protocol, options)
    try:
        with atomic_write(output) as scratch, scratch.open("w", encoding="utf-8") as file:
            count = sum(bool(file.write(json.dumps(line) + "\n")) for line in _lines(bench))
    except OSError as error:
        raise UsageError(
            f"Cannot write {output}: {error.strerror}. Choose another --output."
        ) from error
    note(f"Wrote {count:,} inputs to {output}. Add `scores` to each, then run: xbench score")


def _lines(bench: Bench) -> Iterator[dict[str, Any]]:
    metrics, judge = benchmark.choose_metrics(bench), benchmark.judge_for(bench, {})
    with bench.model.session(), judge.session():
        for chunk in bench.chunks():
            yield from (_line(bench, subject.item) for subject in bench.subjects(chunk, None))
        if "seqpg" in metrics:
            chosen = pairs.Pairs(bench, judge, None)
            paired = (place for place in chosen.places if place.reason is None)
            yield from (_line(bench, chosen.input_for(place)) for place in paired)


def _line(bench: Bench, item: Encoded) -> dict[str, Any]:
    line = {
        "example_id": item.example.id,
        "text": item.example.text,
        "text_pair": item.example.text_pair,
        "tokens": bench.model.tokens.strings(item),
        "input_ids": item.row.ids.tolist(),
        "token_type_ids": item.row.types.tolist(),
        "eligible": item.eligible.astype(int).tolist(),
        "target": item.target,
    }
    if isinstance(bench.model, Prompted):
        tokens = bench.model.tokens
        return line | {"prefix_ids": tokens.prefix, "label_ids": tokens.label_ids}
    return line | ({"focus": item.row.focus} if item.row.focus else {})

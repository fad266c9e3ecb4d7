"""The side of a benchmark that runs in a library's own environment: JSON lines in, and out."""

from __future__ import annotations

import json
import resource
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any

import torch
import transformers

_rows = [0]


@cache
def load(name: str) -> tuple[Any, Any]:
    """A stock model whose forward rows are counted, and its tokenizer."""
    is_decoder = "gpt2" in name or "SmolLM" in name
    auto = "AutoModelForCausalLM" if is_decoder else "AutoModelForSequenceClassification"
    module = getattr(transformers, auto).from_pretrained(name).float().eval()

    def count(_module: Any, _inputs: Any, output: Any) -> None:
        _rows[0] += len(output[0])

    module.base_model.register_forward_hook(count)
    return module, transformers.AutoTokenizer.from_pretrained(name)


@contextmanager
def timed() -> Iterator[dict[str, Any]]:
    """Processor time, which other work on the machine disturbs less than it does the clock."""
    cost: dict[str, Any] = {}
    rows, start = _rows[0], time.process_time()
    yield cost
    cost.update(seconds=time.process_time() - start, rows=_rows[0] - rows)


def peak_gigabytes() -> float:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9
    # On Linux that figure would start from the peak of the parent.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def serve(*functions: Callable[..., Any]) -> None:
    torch.set_num_threads(1)
    by_name = {function.__name__: function for function in (*functions, peak_gigabytes)}
    for name, arguments in map(json.loads, sys.stdin):
        with redirect_stdout(sys.stderr):
            answer = by_name[name](**arguments)
        print(json.dumps(answer, default=lambda value: value.tolist()), flush=True)

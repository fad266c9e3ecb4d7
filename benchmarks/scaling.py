"""How time and memory grow with the examples, and how the store does with thousands of shards.

python benchmarks/scaling.py --task sst2 --limit 40 --shards 5000
"""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from peers.serving import peak_gigabytes

import xbench
from xbench.identity.hashing import content_key
from xbench.store.series import Store

MOST_TIME, MOST_MEMORY = 11, 1.2
ROWS_PER_SHARD = 48  # Eight examples under six metrics.


def timed(action: Callable[[], Any]) -> tuple[float, float]:
    """Seconds by the clock, and of CPU time, which other load on the machine disturbs less."""
    clock, cpu = time.perf_counter(), time.process_time()
    action()
    return time.perf_counter() - clock, time.process_time() - cpu


def measure(args: argparse.Namespace, limit: int) -> tuple[float, float, float]:
    """A run into an empty folder, with its table. Imports are kept out, as they flatter a ratio."""

    def run(count: int) -> None:
        with tempfile.TemporaryDirectory() as out:
            options = {"split": args.split, "limit": count, "out": out}
            results = xbench.run(args.explainer, args.task, args.model, **options)
            results.render()
        if results.scores["example_id"].nunique() < count:
            raise SystemExit(f"{args.task} has fewer than {count} examples. Lower --limit.")

    run(2)
    clock, cpu = timed(lambda: run(limit))
    return clock, cpu, 1000 * peak_gigabytes()


def examples(args: argparse.Namespace) -> int:
    print(f"{'examples':>10}{'seconds':>10}{'CPU s':>10}{'peak MB':>10}")
    figures = []
    for limit in (args.limit, 10 * args.limit):
        # A fresh process each, since a peak never falls.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            figures.append(pool.submit(measure, args, limit).result())
        print(f"{limit:>10}" + "".join(f"{value:>10.1f}" for value in figures[-1]), flush=True)
    ratios = [large / small for small, large in zip(*figures, strict=True)]
    print(f"{'ratio':>10}" + "".join(f"{ratio:>10.2f}" for ratio in ratios))
    print(f"{'at most':>10}{MOST_TIME:>10}{MOST_TIME:>10}{MOST_MEMORY:>10}")
    return int(ratios[1] > MOST_TIME or ratios[2] > MOST_MEMORY)


def store(args: argparse.Namespace) -> None:
    """Made-up scores, in series of 100 shards each."""
    keys = [content_key(number) for number in range(args.shards // 100)]
    ids = [str(number) for number in range(100 * ROWS_PER_SHARD // 6)]

    def series(opened: Store, key: str) -> Any:
        names = {"task": "task", "split": "test", "model": "model", "protocol": "standard"}
        names |= dict.fromkeys(["data_key", "model_key", "protocol_key"], "same")
        names |= dict.fromkeys(["explainer", "explainer_key", "attribution_key"], key)
        return opened.series("scores", key, names | {"seed": 0})

    def write() -> None:
        opened = Store(out)
        rows = [
            {"example_id": one, "metric": f"m{m}", "value": 0.5} for one in ids for m in range(6)
        ]
        for key in keys:
            for start in range(0, len(rows), ROWS_PER_SHARD):
                series(opened, key).add(rows[start : start + ROWS_PER_SHARD])

    def resume(own: list[str]) -> None:
        opened = Store(out)
        for key in own:
            assert len(series(opened, key).get(ids)) == 6 * len(ids)

    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder)
        print(f"{100 * len(keys):,} shards of {ROWS_PER_SHARD} rows")
        print(f"{'':<42}{'seconds':>10}{'CPU s':>10}")
        for name, action in {
            "write them": write,
            "find and read one series of 100": lambda: resume(keys[:1]),
            "find and read them all, as a rerun does": lambda: resume(keys),
            "xbench.load": lambda: xbench.load(out),
        }.items():
            print(f"{name:<42}" + "".join(f"{value:>10.2f}" for value in timed(action)), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", default="sst2")
    parser.add_argument("--split")
    parser.add_argument("--model")
    parser.add_argument("--explainer", nargs="+", default=["ixg", "random"])
    parser.add_argument("--limit", type=int, default=40, help="and then ten times as many")
    parser.add_argument("--shards", type=int, default=5000, help="a multiple of 100")
    args = parser.parse_args()
    store(args)
    return examples(args)


if __name__ == "__main__":
    sys.exit(main())

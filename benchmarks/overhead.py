"""What a user waits for beside the arithmetic: a stored rerun, shared cores and a large store.

python benchmarks/overhead.py [rerun] [shared_cores] [large_store]

These are whole commands, timed by the clock, so run nothing else meanwhile.
"""

from __future__ import annotations

import compileall
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
from measuring import ENCODER, show

import xbench
from xbench.identity.hashing import content_key
from xbench.store.schema import SCHEMAS
from xbench.store.shards import write_shard

XBENCH = [sys.executable, "-m", "xbench"]
PLAIN_LOAD = f"""from transformers import AutoModelForSequenceClassification, AutoTokenizer
AutoModelForSequenceClassification.from_pretrained({ENCODER!r})
AutoTokenizer.from_pretrained({ENCODER!r})"""
RUN = [*XBENCH, "run", "--task", "sst2", "--explainer", "ixg", "--explainer", "attnlrp"]
EXPLAINERS, TASKS, SEEDS, EXAMPLES, METRICS, PER_SHARD = 30, 10, 5, 200, 8, 64
# A process that starts another passes its own peak on, so a small one starts each command.
MEASURED = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def timed(*commands: list[str | Path]) -> tuple[float, float]:
    """Seconds until all the commands have ended, and the highest peak of memory in GB."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OMP_")}
    start = time.perf_counter()
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", MEASURED, *one], stdout=subprocess.PIPE, env=environment
        )
        for one in commands
    ]
    peak = max(int(process.communicate()[0]) for process in processes)
    return time.perf_counter() - start, peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def rerun(folder: Path) -> None:
    # An installed package has its bytecode, as torch and transformers do. A checkout may lack it.
    compileall.compile_dir(Path(xbench.__file__).parent, quiet=1)
    run = [*RUN, "--explainer", "random", "--limit", "20", "--out", folder]
    timed(run)
    rounds = [(timed(run)[0], timed([sys.executable, "-c", PLAIN_LOAD])[0]) for _ in range(3)]
    stored, plain = map(median, zip(*rounds, strict=True))
    show(
        "A stored rerun, seconds", [{"rerun": stored, "plain load": plain, "ratio": stored / plain}]
    )


def shared_cores(folder: Path) -> None:
    one, first, second = ([*RUN, "--limit", "100", "--out", folder / name] for name in "abc")
    (alone, _), (together, _) = timed(one), timed(first, second)
    figures = {"one run": alone, "two at once": together, "ratio": together / alone}
    show("Two runs on the same cores, seconds", [figures])


def large_store(folder: Path) -> None:
    store, copy, export = folder / "store", folder / "copy", folder / "export"
    write_store(store)
    copy.mkdir()
    (copy / "scores").symlink_to(store / "scores")
    commands = {
        "export": ["export", "results", store, "--output", export],
        "leaderboard": ["leaderboard", store],
        "check against the export": ["check", store, "--baseline", export],
        "check against a whole store": ["check", store, "--baseline", copy],
    }
    rows = [(name, *timed([*XBENCH, *arguments])) for name, arguments in commands.items()]
    count = EXPLAINERS * TASKS * SEEDS * EXAMPLES * METRICS
    show(f"{count:,} scores", [dict(zip(("", "seconds", "GB"), row, strict=True)) for row in rows])


def write_store(folder: Path) -> None:
    """Made-up scores with curves and costs, in shards of the size that a run writes."""
    rng, schema = np.random.default_rng(0), SCHEMAS["scores"]
    run = "20260101T000000.000000-000000"
    for task, explainer, seed in itertools.product(range(TASKS), range(EXPLAINERS), range(SEEDS)):
        key = content_key(task, explainer, seed)
        shared = {"task": f"task-{task}", "split": "test", "model": ENCODER, "protocol": "standard"}
        shared |= {"explainer": f"explainer-{explainer}", "explainer_key": content_key(explainer)}
        shared |= dict.fromkeys(["data_key", "model_key", "protocol_key"], content_key(task))
        shared |= dict.fromkeys(["key", "series", "attribution_key"], key)
        shared |= {"examples_key": content_key(task), "run": run, "explained_in": run, "seed": seed}
        shared |= {
            "higher_is_better": True,
            "reducer": "mean",
            "is_slice": False,
            "constant": False,
        }
        shared |= {
            "truncated": False,
            "explainer_version": 1,
            "hardware": "a processor on 2 threads",
        }
        shared |= {"explainer_role": "floor" if explainer == 0 else None, "forward_rows": 1.0}
        shared |= {"x_axis": "share of the input removed", "y_axis": "drop in probability"}
        shared |= dict.fromkeys(["curve_x", "curve_y"], (0.01, 0.05, 0.1, 0.2, 0.5))
        rows = pa.Table.from_pylist([shared], schema).take([0] * (EXAMPLES * METRICS))
        own = {
            "example_id": np.repeat(range(EXAMPLES), METRICS).astype(str),
            "metric": np.tile([f"metric-{number}" for number in range(METRICS)], EXAMPLES),
            "value": rng.normal(explainer / 100, 0.3, len(rows)),
            "seconds": np.repeat(rng.random(EXAMPLES), METRICS),
        }
        for name, values in own.items():
            rows = rows.set_column(schema.get_field_index(name), schema.field(name), [values])
        for start in range(0, len(rows), PER_SHARD * METRICS):
            path = folder / "scores" / f"{key}-{run}-{start:06}.parquet"
            write_shard(path, rows.slice(start, PER_SHARD * METRICS))


if __name__ == "__main__":
    for part in (rerun, shared_cores, large_store):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))

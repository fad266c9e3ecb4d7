"""The Python functions. They take the command line's names; `docs/python.md` describes them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xbench.errors import UsageError
from xbench.files import user_path
from xbench.leaderboard import Results, load_results

if TYPE_CHECKING:
    from xbench.explanation import Explanation
    from xbench.runner.execute import Selection

Location = str | os.PathLike[str]


def run(
    explainer: Any,
    task: Any,
    model: Any = None,
    *,
    tokenizer: Any = None,
    protocol: Location = "standard",
    metric: Any = (),
    split: str | None = None,
    limit: int | None = None,
    seed: int | Sequence[int] = 0,
    max_length: int | None = None,
    labels: str | Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
    fit_task: Any = None,
    reference_model: Location | None = None,
    ceiling: bool = False,
    force: bool = False,
    out: Location = "results",
    data_dir: Location | None = None,
    device: str | None = None,
    dtype: str = "float32",
    prefix_cache: bool = True,
    workers: int | None = None,
    scheduler: str | None = None,
    shard: str | None = None,
    encoding: str | None = None,
    head: str | None = None,
    special_tokens: str = "auto",
    allow_pickle: bool = False,
    plant: str | None = None,
    plant_seed: int = 0,
    budget: str | float | None = None,
) -> Results:
    """Explain a task's examples, score the explanations, store both, and return the table.

    Whatever `out` already holds is not computed again.

    Args:
        explainer: A name such as "ig:steps=20", a function of (model, batch), or a list of them.
        task: A name, a file, a hub id, a DataFrame or a Dataset, or a list of them.
        model: A hub name, a folder or a loaded model. By default, the task's.
        tokenizer: Needed with a loaded model.
        protocol: The rules of scoring, as a name or a YAML file.
        metric: A name, a function of (case, protocol), or a list. By default, the protocol's.
        split: The split to evaluate. By default, the task's.
        limit: The size of a fixed sample. A larger one contains a smaller one.
        seed: One or a list, for the explainers that draw or learn.
        max_length: Inputs are cut to this many tokens. By default, the model's window.
        labels: The class names in the model's order, if its config lacks them.
        columns: Your data's names for its columns, as in {"text": "review"}.
        fit_task: The data that explainers are fitted on. By default, the task's.
        reference_model: The model that chooses SeqPG's pairs. By default, `model`.
        ceiling: Whether to search for the best scores that any ranking could get.
        force: Whether to compute, and fit, again what is already stored.
        out: The folder of results.
        data_dir: A folder of benchmark data. By default, `XBENCH_DATA`.
        device: Such as "cpu" or "cuda". By default, an accelerator if there is one.
        dtype: "float32", "float64" or "bfloat16".
        prefix_cache: False runs a prompt's fixed beginning again in every pass.
        workers: The number of Dask workers to start on this machine.
        scheduler: The address of a running Dask scheduler, whose workers are used.
        shard: Such as "1/4", to do only the first of four parts.
        encoding: That of your data files, where it cannot be told from their bytes.
        head: "classifier", "multi-label", "regression" or "token". By default, the config's.
        special_tokens: Whether a special token that is spelt out in a text is read as "text" or as
            a "token". With "auto", only markers that were added to the tokenizer are tokens.
        allow_pickle: Whether to load weights that are not safetensors. Only for files you trust.
        plant: "token", "context" or "pair", to explain a copy of the model in which that shortcut
            decides, so that the right explanation is known.
        plant_seed: The seed of that copy's training.
        budget: A time such as "10m", or seconds. Examples are added until it is spent.

    Returns:
        The scores that were asked for. Printed, they are a table.

    Raises:
        UsageError: For bad input, with the cause and the way out.

    Example:
        >>> print(xbench.run(["ixg", "random"], "demo", limit=20))
    """
    from xbench.runner import run as runner
    from xbench.runner.options import Options, class_names, column_names

    options = Options(
        model=model,
        tokenizer=tokenizer,
        labels=class_names(labels),
        max_length=max_length,
        device=device,
        dtype=dtype,
        prefix_cache=prefix_cache,
        split=split,
        limit=limit,
        data_dir=None if data_dir is None else user_path(data_dir),
        columns=column_names(columns or {}),
        fit_task=fit_task,
        protocol=os.fspath(protocol),
        metrics=_listed(metric),
        reference_model=None if reference_model is None else os.fspath(reference_model),
        ceiling=ceiling,
        seeds=_listed(seed),
        force=force,
        out=user_path(out),
        workers=workers,
        scheduler=scheduler,
        shard=shard,
        head=head,
        special_tokens=special_tokens,
        allow_pickle=allow_pickle,
        plant=plant,
        plant_seed=plant_seed,
        budget=budget,
        encoding=encoding,
    )
    if not _listed(task):
        raise UsageError("Name at least one task.")
    return results_of(runner.run(_listed(explainer), _listed(task), options), options.out)


def explain(
    explainer: Any,
    model: Any = None,
    text: str = "",
    *,
    text_pair: str | None = None,
    target: str | int | None = None,
    foil: str | None = None,
    task: Any = None,
    tokenizer: Any = None,
    seed: int = 0,
    max_length: int | None = None,
    labels: str | Sequence[str] | None = None,
    fit_task: Any = None,
    data_dir: Location | None = None,
    device: str | None = None,
    dtype: str = "float32",
    prefix_cache: bool = True,
    encoding: str | None = None,
    unit: str = "token",
) -> Explanation:
    """Explain one text. Nothing is stored.

    Args:
        explainer: A name such as "ig:steps=20", or a function of (model, batch).
        model: A hub name, a folder or a loaded model. By default, the task's.
        text: The text, or a question.
        text_pair: The second text, or the question's context.
        target: A class name or index, or a language model's next word. By default, the prediction.
        foil: Another next word, to explain the target against.
        task: A task that gives the default model, and the prompt by which a language model
            classifies.
        unit: What the result's `units` are: "token", "word", "sentence" or "passage".

    The other arguments are those of `run`.

    Returns:
        The scores, which show as coloured text in a notebook.

    Example:
        >>> xbench.explain("ixg", "./my-model", "The soup was cold.", unit="word").units
    """
    from xbench.models.targets.base import Query
    from xbench.runner import explain as runner
    from xbench.runner.options import Options, class_names

    options = Options(
        model=model,
        tokenizer=tokenizer,
        labels=class_names(labels),
        max_length=max_length,
        device=device,
        dtype=dtype,
        prefix_cache=prefix_cache,
        data_dir=None if data_dir is None else user_path(data_dir),
        fit_task=fit_task,
        seeds=[seed],
        encoding=encoding,
    )
    return runner.explain(explainer, Query(text, text_pair, target, foil), task, options, unit)


def load(*folders: Location) -> Results:
    """Read stored results. It imports no torch.

    Args:
        folders: One or more folders that runs or exports wrote. By default, `results`.

    Returns:
        Their current scores. Printed, they are the leaderboard.

    Example:
        >>> xbench.load("results").table()
    """
    return load_results([user_path(folder) for folder in folders or ["results"]])


def results_of(asked: Selection, out: Path) -> Results:
    metrics, samples = list(asked.metrics), asked.samples
    return load_results([out], asked.examples, metrics=metrics, samples=samples, keys=asked.keys)


def _listed(value: Any) -> list[Any]:
    return (
        list(value) if isinstance(value, list | tuple | range) else [] if value is None else [value]
    )

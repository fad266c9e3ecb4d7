"""The Python interface. It takes the command line's names; `docs/python.md` describes it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from xbench.errors import UsageError
from xbench.files import user_path
from xbench.leaderboard import Results, load_results

if TYPE_CHECKING:
    from xbench.explanation import Explanation
    from xbench.runner.selection import Selection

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
    dtype: str | None = None,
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
    pairs: int | None = None,
    unit: str | None = None,
    both_models: bool = False,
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
        pairs: How many pairs SeqPG takes from the whole split. By default, those of the sample.
        out: The folder of results.
        data_dir: A folder of benchmark data. By default, `XBENCH_DATA`.
        device: Such as "cpu" or "cuda". By default, an accelerator if there is one.
        dtype: "float32", "float64", "bfloat16" or "float16". By default float32, but a loaded model
            stays as it is if it is on an accelerator, quantised, or has a billion parameters.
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
        unit: What is ranked and removed: "token", "word", "sentence" or "passage". By default, the
            protocol's, which for generated answers is the sentence.
        both_models: Whether the other explainers also explain the model that `bcos` trains.

    Returns:
        The scores that were asked for. Printed, they are a table.

    Raises:
        UsageError: For bad input, with the cause and the way out.

    Examples:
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
        both_models=both_models,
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
        pairs=pairs,
        unit=unit,
        encoding=encoding,
    )
    if not _listed(task):
        raise UsageError("Name at least one task.")
    return results_of(runner.run(_listed(explainer), _listed(task), options), options.out)


class Explainer:
    """An explainer that is ready for one model, and explains any number of texts.

    The model is loaded and checked once, here, and an explainer that has to be fitted is fitted
    here too. No results are stored. Between calls, a model that you loaded is as you left it.

    Args:
        explainer: A name such as "ig:steps=20", or a function of (model, batch).
        model: A hub name, a folder or a loaded model. By default, the task's.
        unit: What the results' `units` are: "token", "word", "sentence" or "passage". By default
            they are tokens, and for a generated answer sentences.
        task: A task that gives the default model, and the prompt by which a language model
            classifies.
        tokenizer: Needed with a loaded model.
        seed: For the explainers that draw or learn.
        max_length: Inputs are cut to this many tokens. By default, the model's window.
        labels: The class names in the model's order, if its config lacks them.
        fit_task: The data that the explainer is fitted on, if it needs any. By default, the task's.
        data_dir: A folder of benchmark data. By default, `XBENCH_DATA`.
        device: Such as "cpu" or "cuda". By default, an accelerator if there is one.
        dtype: "float32", "float64", "bfloat16" or "float16". By default float32, but a loaded model
            stays as it is if it is on an accelerator, quantised, or has a billion parameters.
        prefix_cache: False runs a prompt's fixed beginning again in every pass.
        encoding: That of your data files, where it cannot be told from their bytes.
        head: "classifier", "multi-label", "regression" or "token". By default, the config's.
        special_tokens: Whether a special token that is spelt out in a text is read as "text" or as
            a "token". With "auto", only markers that were added to the tokenizer are tokens.
        allow_pickle: Whether to load weights that are not safetensors. Only for files you trust.
        protocol: For a generated answer, the rules by which sources are removed.

    Raises:
        UsageError: For bad input, or an explainer that does not suit the model.

    Examples:
        >>> explainer = xbench.Explainer("attnlrp", "./my-model", unit="word")
        >>> explainer("The soup was cold.").units
        >>> explainer(["The soup was cold.", "A warm film."], target="positive")
    """

    def __init__(
        self,
        explainer: Any,
        model: Any = None,
        *,
        unit: str | None = None,
        task: Any = None,
        tokenizer: Any = None,
        seed: int = 0,
        max_length: int | None = None,
        labels: str | Sequence[str] | None = None,
        fit_task: Any = None,
        data_dir: Location | None = None,
        device: str | None = None,
        dtype: str | None = None,
        prefix_cache: bool = True,
        encoding: str | None = None,
        head: str | None = None,
        special_tokens: str = "auto",
        allow_pickle: bool = False,
        protocol: Location = "standard",
    ) -> None:
        from xbench.runner.explain import TextExplainer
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
            head=head,
            special_tokens=special_tokens,
            allow_pickle=allow_pickle,
            protocol=os.fspath(protocol),
            unit=unit,
        )
        self._texts = TextExplainer(explainer, task, options)

    # A string is an iterable of strings too. The first form that fits is the one that counts.
    @overload
    def __call__(  # type: ignore[overload-overlap]
        self,
        text: str,
        *,
        text_pair: str | None = None,
        target: str | int | None = None,
        foil: str | None = None,
        position: int | None = None,
        context: str | Iterable[str] | None = None,
        response: str | None = None,
    ) -> Explanation: ...

    @overload
    def __call__(
        self,
        text: Iterable[str],
        *,
        text_pair: str | Iterable[str | None] | None = None,
        target: str | int | Iterable[str | int | None] | None = None,
        foil: str | Iterable[str | None] | None = None,
        position: int | Iterable[int | None] | None = None,
        context: str | Iterable[str | Iterable[str]] | None = None,
        response: str | Iterable[str | None] | None = None,
    ) -> list[Explanation]: ...

    def __call__(
        self,
        text: Any,
        *,
        text_pair: Any = None,
        target: Any = None,
        foil: Any = None,
        position: Any = None,
        context: Any = None,
        response: Any = None,
    ) -> Explanation | list[Explanation]:
        """Explain one text, or many in batches.

        With many texts, each of the other arguments is one value for all or one for each text.

        Args:
            text: A string, or a list, a pandas Series or any other iterable of strings.
            text_pair: The second text, or the context if the text is a question.
            target: A class name or index, or a language model's next word. By default, what the
                model predicts.
            foil: Another next word, to explain the target against.
            position: For a token classifier, the word whose tag is explained, counted from 0.
            context: Has the model answer the text from this string, or from this list of passages.
            response: An answer from that context, to explain in place of the model's own.

        Returns:
            For a string, its `Explanation`. Otherwise a list with one for each text, in the same
            order. A text of a list that cannot be explained keeps its place: its `error` says why,
            and a note on standard error counts such texts.

        Raises:
            UsageError: For bad arguments, or a single string that cannot be explained. A list
                raises only if every text that has words fails, as with an unknown `target`.
            RuntimeError: Likewise, if it is the explainer or the model that fails.
        """
        from xbench.runner.queries import queries_of

        queries = queries_of(
            text,
            text_pair=text_pair,
            target=target,
            foil=foil,
            position=position,
            context=context,
            response=response,
        )
        ready = self._texts.suiting(queries)
        return ready.one(queries[0]) if isinstance(text, str) else list(ready.many(queries))

    def __repr__(self) -> str:
        return f"<xbench.Explainer: {self._texts.description}>"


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
    dtype: str | None = None,
    prefix_cache: bool = True,
    encoding: str | None = None,
    unit: str | None = None,
    position: int | None = None,
    head: str | None = None,
    special_tokens: str = "auto",
    allow_pickle: bool = False,
    context: str | Iterable[str] | None = None,
    response: str | None = None,
    protocol: Location = "standard",
) -> Explanation:
    """Explain one text. Nothing is stored.

    Each call loads and checks the model anew. For more than one text, use `Explainer`.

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
        position: For a token classifier, the word whose tag is explained, counted from 0.
        context: Has the model answer the text from this string, or from this list of passages.
        response: An answer from that context, to explain in place of the model's own.

    The other arguments are those of `Explainer`.

    Returns:
        The scores, which show as coloured text in a notebook.

    Raises:
        UsageError: For bad input, with the cause and the way out.

    Examples:
        >>> xbench.explain("ixg", "./my-model", "The soup was cold.", unit="word").units
    """
    from xbench.runner.queries import check_text

    if context is None:
        check_text(text)  # Before the model is loaded, which takes a while.
    ready = Explainer(
        explainer,
        model,
        unit=unit,
        task=task,
        tokenizer=tokenizer,
        seed=seed,
        max_length=max_length,
        labels=labels,
        fit_task=fit_task,
        data_dir=data_dir,
        device=device,
        dtype=dtype,
        prefix_cache=prefix_cache,
        encoding=encoding,
        head=head,
        special_tokens=special_tokens,
        allow_pickle=allow_pickle,
        protocol=protocol,
    )
    return ready(
        text,
        text_pair=text_pair,
        target=target,
        foil=foil,
        position=position,
        context=context,
        response=response,
    )


def load(*folders: Location) -> Results:
    """Read stored results. It imports no torch.

    Args:
        folders: One or more folders that runs or exports wrote. By default, `results`.

    Returns:
        Their current scores. Printed, they are the leaderboard.

    Examples:
        >>> xbench.load("results").table()
    """
    return load_results([user_path(folder) for folder in folders or ["results"]])


def results_of(asked: Selection, out: Path) -> Results:
    chosen: dict[str, Any] = {"samples": asked.samples, "whole": asked.whole, "keys": asked.keys}
    return load_results([out], asked.examples, metrics=list(asked.metrics), **chosen)


def _listed(value: Any) -> list[Any]:
    return (
        list(value) if isinstance(value, list | tuple | range) else [] if value is None else [value]
    )

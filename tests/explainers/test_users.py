"""Users' own explainers: how they are named, and when their stored results may be served."""

import functools
import re
import sys

import numpy as np
import pytest
import torch

from xbench import UsageError
from xbench.explainers.resolve import resolve
from xbench.identity.fingerprint import fingerprint

SOURCE = """
import torch
SCALE = {scale}
def helper(ids):
    return ids * SCALE
@torch.no_grad()
def saliency(model, batch, power=1):
    return helper(batch.input_ids) ** power
"""


def test_settings_are_typed_and_checked():
    assert resolve("ig:steps=20, baseline=[MASK]").settings == {
        "steps": 20,
        "tolerance": 0,
        "baseline": "[MASK]",
        "site": "word",
    }
    assert resolve("ig:steps=50").key == resolve("IG").key != resolve("ig:steps=49").key
    assert resolve("ig", {"ig": {"steps": 7}}).settings["steps"] == 7
    assert resolve("ig:steps=3", {"ig": {"steps": 7}}).settings["steps"] == 3


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("lmie", "Did you mean 'lime'"),
        ("ig:step=3", "Did you mean 'steps'"),
        ("ig:steps=0", "'steps' cannot be '0'"),
        ("ig:20", "as in ig:steps=20"),
        ("attention:layers=first", "'last' or 'all'"),
        ("nowhere.py:f", "no file nowhere.py"),
        ("math:tau", "not an explainer"),
        ("math:sqrrt", "Did you mean 'sqrt'"),
    ],
)
def test_mistakes_name_the_way_out(name, message):
    with pytest.raises(UsageError, match=message):
        resolve(name)


def test_a_file_is_keyed_by_what_the_function_uses(tmp_path):
    path = tmp_path / "my.py"

    def key(scale, settings=""):
        path.write_text(SOURCE.format(scale=scale))
        return resolve(f"{path}:saliency{settings}").key

    assert key(2) is not None and key(2) == key(2)
    assert len({key(2), key(3), key(2, ":power=2")}) == 3
    assert resolve(f"{path}:saliency:power=2").settings == {"power": 2}
    with pytest.raises(UsageError, match="unexpected keyword argument 'pwr'"):
        key(2, ":pwr=2")


@pytest.mark.parametrize(
    "source",
    [
        "from helpers.signs import sign\ndef f(model, batch):\n    return sign()",
        "import helpers.signs\ndef f(model, batch):\n    return helpers.signs.sign()",
        "import helpers\ndef f(model, batch):\n    return helpers.Sign().value",
        "def f(model, batch):\n    from helpers import signs\n    return signs.sign()",
    ],
)
def test_each_file_runs_and_is_keyed_by_its_own_helpers(source, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    keys = []
    for folder, sign in [("a", 1), ("b", -1), ("c", 1)]:
        (helpers := tmp_path / folder / "helpers").mkdir(parents=True)
        (helpers / "__init__.py").write_text("from helpers.signs import Sign")
        (helpers / "signs.py").write_text(
            f"def sign():\n    return {sign}\nclass Sign:\n    value = {sign}"
        )
        (tmp_path / folder / "my.py").write_text(source)
        explainer = resolve(f"{tmp_path / folder / 'my.py'}:f")
        assert explainer.method(None, None) == sign
        keys.append(explainer.key)
    assert None not in keys and keys[0] == keys[2] != keys[1]


def test_an_entry_point_is_found_by_name(tmp_path, monkeypatch):
    (tmp_path / "plugged.py").write_text(SOURCE.format(scale=1))
    (tmp_path / "plugged-1.dist-info").mkdir()
    (tmp_path / "plugged-1.dist-info" / "METADATA").write_text("Name: plugged\nVersion: 1\n")
    (tmp_path / "plugged-1.dist-info" / "entry_points.txt").write_text(
        "[xbench.explainers]\nmine = plugged:saliency\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert resolve("mine:power=3").method.__name__ == "saliency"


def closure(value):
    def explainer(model, batch):
        return value

    return explainer


@pytest.mark.parametrize(
    "make",
    [
        closure,
        lambda k: closure({"k": [k]}),
        lambda k: closure(np.arange(3) * k),
        lambda k: closure(torch.ones(2) * k),
        lambda k: closure(re.compile("a" * k)),
        lambda k: closure(torch.nn.Dropout(k / 10)),
        lambda k: closure(closure(k)),
        lambda k: functools.partial(closure, k),
    ],
)
def test_captured_values_are_part_of_the_key(make):
    assert fingerprint(make(1)) is not None
    assert fingerprint(make(1)) == fingerprint(make(1)) != fingerprint(make(2))


def reads_itself(k, decorate=lambda function: function):
    @decorate
    def explainer(model, batch):
        return explainer.k

    explainer.k = k
    return explainer


def reads_a_helper(k):
    def helper(): ...

    helper.k = k
    return lambda model, batch: getattr(helper, "k", 0)


def reads_through_an_attribute(k):
    def explainer(model, batch):
        return explainer.step()

    explainer.step, explainer.scale = lambda: explainer.scale, k
    return explainer


@pytest.mark.parametrize(
    "make",
    [
        reads_itself,
        lambda k: reads_itself(k, torch.no_grad()),
        lambda k: reads_itself(k, functools.partial),
        reads_a_helper,
        reads_through_an_attribute,
    ],
)
def test_a_function_attribute_that_is_read_is_part_of_the_key(make):
    assert fingerprint(make(1)) is not None
    assert fingerprint(make(1)) == fingerprint(make(1)) != fingerprint(make(5))


def test_function_attributes_that_are_not_read_leave_the_key_alone():
    def explainer(model, batch):
        explainer.calls += 1
        explainer.log.append(batch)

    before = fingerprint(explainer)
    explainer.needs, explainer.signed, explainer.calls, explainer.log = ("gradients",), False, 0, []
    explainer(None, 1)
    assert fingerprint(explainer) == before is not None


def test_an_object_is_keyed_by_its_attributes_and_version():
    class Scaled:
        def __init__(self, scale):
            self.scale = scale

        def __call__(self, model, batch):
            return batch.input_ids * self.scale

    assert resolve(Scaled(1)).key == resolve(Scaled(1)).key != resolve(Scaled(2)).key
    function, before = closure(1), resolve(closure(1)).key
    function.version = 2
    assert resolve(function).key != before


def test_a_log_that_is_only_written_is_no_input():
    calls = []

    def explainer(model, batch):
        calls.append(len(batch))

    before = fingerprint(explainer)
    calls.append(1)
    assert fingerprint(explainer) == before is not None


def test_unreadable_source_has_no_key():
    assert resolve(eval("lambda model, batch: batch.input_ids")).key is None

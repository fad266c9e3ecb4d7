"""YAML files mean what they seem to, or are refused in one line."""

from pathlib import Path

import pytest
import yaml

from xbench.errors import UsageError
from xbench.yaml_files import read_yaml

ROOT = Path(__file__).parents[1]


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8", **options):
        (tmp_path / "a.yaml").write_bytes(content.encode(encoding))
        return read_yaml(tmp_path / "a.yaml", **options)

    return read


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("limit: 010", {"limit": 10}),
        ("labels: [010, no]\n007: 1", {"labels": ["010", "no"], "007": 1}),
        ("a: yes\nb: On\nc: off\nd: 'no'", {"a": True, "b": True, "c": False, "d": "no"}),
        ("tolerance: 1e-3", {"tolerance": 0.001}),
        ("a: [lime:samples=5]", {"a": ["lime:samples=5"]}),
        ("a:\t1\t# one\nb: 'x\ty'\t\n", {"a": 1, "b": "x\ty"}),
        ("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}", {"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 3}}),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_values(read, content, values, encoding):
    assert read(content, encoding) == values


def test_values_can_be_kept_as_text(read):
    values = read("a: 010\nb: [no, 1.50, true, 2025-13-45, null]", as_text=True)
    assert values == {"a": "010", "b": ["no", "1.50", "true", "2025-13-45", None]}


def doubling(form):
    return "k0: &k0 {a: 1}\n" + "".join(
        f"k{n + 1}: &k{n + 1} {form % f'[*k{n}, *k{n}, *k{n}, *k{n}]'}\n" for n in range(14)
    )


REFUSALS = [
    ("floors: {a: 1}\nalpha: 1\nfloors: {b: 2}", "'floors' twice, in lines 1 and 3"),
    ("grids:\n- limit: 1\n  'limit': 2", "'limit' twice"),
    ("a: &a {x: 1}\nb: {<<: *a, y: 1, y: 2}", "'y' twice"),
    ("a: {1: x, 1.0: y}", "duplicate key"),
    ("a: &a [x, *a]", "refers to itself"),
    ("a: &a {<<: *a}", "an alias in it refers"),
    ("a: " + "[" * 100_000, "over 50 levels"),
    (doubling("%s"), "100,000 values"),
    (doubling("{<<: %s}"), "aliases are expanded"),
    ("a: 2025-13-45", "impossible date"),
    ("a: !!python/name:os.getcwd", "not valid YAML"),
    ("%YAML 1.7\n---\na: 1", "is not valid"),
    ("- a", "key: value"),
    ("#" * (1 << 20) + "\na: 1", "1 MiB"),
]


@pytest.mark.parametrize(("content", "message"), REFUSALS, ids=[r[1] for r in REFUSALS])
def test_a_refusal_is_one_line(read, content, message):
    with pytest.raises(UsageError, match=message) as refusal:
        read(content)
    assert "\n" not in str(refusal.value)


def test_bundled_files_give_the_values_that_their_keys_were_made_from():
    folders = ("tasks", "explainers", "metrics", "leaderboard", "xbench/training")
    paths = [path for folder in folders for path in (ROOT / folder).rglob("*.yaml")]
    assert len(paths) > 50
    for path in paths:
        assert repr(read_yaml(path)) == repr(yaml.safe_load(path.read_bytes())), path

"""Keys for users' code: its source, and the functions and values that it uses."""

from __future__ import annotations

import ast
import copyreg
import dis
import functools
import hashlib
import importlib.util
import inspect
import sys
import sysconfig
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np
import torch

from xbench.identity.hashing import content_key
from xbench.identity.weights import module_key

_LIBRARY_FOLDERS = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
_APPENDERS = {"append", "extend", "add", "update", "setdefault"}


def fingerprint(code: Any) -> str | None:
    """None if some part cannot be read, in which case no stored result can be trusted."""
    try:
        root = code if inspect.isroutine(code) else type(code)
        own_package = (getattr(root, "__module__", None) or "").partition(".")[0]
        describer = _Describer(own_package)
        description = describer.describe(code)
        attributes = describer.function_attributes()
        # Without any, the key is the one that earlier versions stored.
        return content_key([description, attributes] if attributes else description)
    except (OSError, TypeError, ValueError, AttributeError, ImportError, RuntimeError):
        return None


class _Describer:
    def __init__(self, own_package: str) -> None:
        # The explainer's own package is read even when it is installed like a library.
        self._own_package = own_package
        self._seen: dict[int, tuple[int, Any]] = {}  # Holding the value keeps its id its own.
        # The functions and wrappers met so far, and the attributes that any of the code reads.
        self._functions: list[Any] = []
        self._read: set[str] = set()

    def function_attributes(self) -> list[Any]:
        """The attributes that the code described so far may read from functions, as in `f.k`."""
        found: dict[tuple[int, str], Any] = {}
        # An attribute can be another function, which reads further ones.
        while new := [
            (index, name)
            for index, function in enumerate(self._functions)
            for name in sorted(getattr(function, "__dict__", ()))
            if name in self._read and not name.startswith("__") and (index, name) not in found
        ]:
            for index, name in new:
                found[index, name] = self.describe(vars(self._functions[index])[name])
        return [[*place, value] for place, value in found.items()]

    def describe(self, value: Any) -> Any:
        if value is None or isinstance(value, bool | int | float | str | bytes | Path):
            return repr(value)
        if id(value) in self._seen:
            return ["seen", self._seen[id(value)][0]]
        self._seen[id(value)] = len(self._seen), value
        if isinstance(value, Mapping):
            # sklearn's vectorisers keep a memory address under this name.
            entries = ((key, item) for key, item in value.items() if key != "_stop_words_id")
            return [[self.describe(key), self.describe(item)] for key, item in entries]
        if isinstance(value, list | tuple):
            return [self.describe(item) for item in value]
        if isinstance(value, set | frozenset):
            return [self.describe(item) for item in sorted(value, key=repr)]
        if isinstance(value, torch.Tensor):
            return self.describe(value.detach().cpu().double().numpy())
        if isinstance(value, np.ndarray) and value.dtype != object:
            return [value.shape, str(value.dtype), hashlib.sha256(value.tobytes()).hexdigest()]
        if isinstance(value, functools.partial):
            self._functions.append(value)
            return self.describe([value.func, value.args, value.keywords])
        if inspect.ismethod(value):
            return self.describe([value.__func__, value.__self__])
        if inspect.ismodule(value) or inspect.isclass(value) or inspect.isroutine(value):
            return self._code(value)
        return self._instance(value)

    def _instance(self, value: Any) -> Any:
        kind = type(value)
        if hasattr(value, "__wrapped__"):
            self._functions.append(value)
            return self.describe(value.__wrapped__)
        if isinstance(value, torch.nn.Module):
            public = {name: item for name, item in vars(value).items() if name[0] != "_"}
            return [self.describe(kind), module_key(value), repr(value), self.describe(public)]
        if not self._in_library(kind):
            return self.describe([kind, vars(value)])
        # A library's object is known by its state, as `copy` would see it. Nothing is unpickled.
        reduce = copyreg.dispatch_table.get(kind)
        state = reduce(value) if reduce else value.__reduce_ex__(4)
        parts = [list(part) if isinstance(part, Iterator) else part for part in state[1:]]
        return self.describe([kind, state if isinstance(state, str) else parts])

    def _in_library(self, code: Any) -> bool:
        module = code if inspect.ismodule(code) else sys.modules.get(code.__module__ or "builtins")
        package = getattr(module, "__name__", "__main__").partition(".")[0]
        if package == "xbench" or package in sys.stdlib_module_names - {"__main__"}:
            return True
        if module is None or package in ("__main__", self._own_package):
            return False
        # A namespace package has folders in place of a file.
        file = getattr(module, "__file__", None) or next(
            iter(getattr(module, "__path__", ())), None
        )
        return file is None or any(map(Path(file).is_relative_to, _LIBRARY_FOLDERS))

    def _code(self, code: Any) -> Any:
        if inspect.isfunction(code) and hasattr(code, "__wrapped__") and _from_library(code):
            self._functions.append(code)
            return [code.__code__.co_qualname, self.describe(code.__wrapped__)]
        if self._in_library(code):
            return [getattr(code, "__module__", None), code.__name__]
        if isinstance(code, ModuleType):
            members = {name: item for name, item in vars(code).items() if not name.startswith("__")}
            return self.describe(dict(sorted(members.items())))
        if inspect.isclass(code):
            members = {
                name: getattr(item, "__func__", getattr(item, "fget", item))
                for name, item in vars(code).items()
                if (inspect.isfunction(item) or not name.startswith(("__", "_abc")))
                # Python 3.14 keeps annotations in a generated function, which has no source.
                and not name.startswith("__annotate")
            }
            return self.describe([code.__name__, code.__bases__, members])
        return self._function(code)

    def _function(self, function: Any) -> Any:
        code: CodeType = function.__code__
        if code.co_filename == "<string>" and function.__name__.startswith("__"):
            return _bytecode(code)  # Generated, as a dataclass's methods are.
        source = inspect.getsource(code)
        self._functions.append(function)
        self._read |= _read_attributes(code, source)
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        used = {name: cell.cell_contents for name, cell in cells}
        used |= {
            name: function.__globals__[name] for name in _names(code) & {*function.__globals__}
        }
        inputs = {name: used[name] for name in sorted(used.keys() - _scratch_names(source))}
        # The bytecode counts too: a file can be edited after it was imported.
        imported = [*map(importlib.import_module, self._own_imports(code, function.__globals__))]
        values = self.describe([function.__defaults__, function.__kwdefaults__, inputs, imported])
        return [source, _bytecode(code), values]

    def _own_imports(self, code: CodeType, scope: Mapping[str, Any]) -> Iterator[str]:
        """The user's modules that a function imports in its body."""
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for index, step in enumerate(steps):
            if step.opname != "IMPORT_NAME":
                continue
            level, members = steps[index - 2].argval, steps[index - 1].argval
            name = importlib.util.resolve_name("." * level + step.argval, scope.get("__package__"))
            package = name.partition(".")[0]
            if importlib.util.find_spec(package) and not self._in_library(__import__(package)):
                __import__(name, fromlist=members or ())  # Loads any submodules among the members.
                yield name
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                yield from self._own_imports(constant, scope)


def _from_library(wrapper: Any) -> bool:
    """Whether a decorator is a library's, such as `torch.no_grad`. Its names hide that."""
    return any(map(Path(wrapper.__code__.co_filename).is_relative_to, _LIBRARY_FOLDERS))


def _bytecode(code: CodeType) -> Any:
    def describe(constant: Any) -> Any:
        if isinstance(constant, CodeType):
            return _bytecode(constant)
        return sorted(map(repr, constant)) if isinstance(constant, frozenset) else repr(constant)

    return [code.co_code.hex(), code.co_names, [*map(describe, code.co_consts)]]


def _names(code: CodeType) -> set[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*map(_names, inner))


def _read_attributes(code: CodeType, source: str) -> set[str]:
    """Names after a dot, unless only written to, and strings, which `getattr` may be given."""
    if not (nodes := _nodes(source)):
        return _names(code) | {constant for constant in code.co_consts if isinstance(constant, str)}
    written = {*map(id, _appended_to(nodes))}
    return {
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Load)
        and id(node) not in written
    } | {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}


def _scratch_names(source: str) -> set[str]:
    """Names that the function only writes to, such as a log of its calls: not inputs."""
    nodes = _nodes(source)
    writes = _appended_to(nodes)
    names = [node for node in nodes if isinstance(node, ast.Name)]
    return {name.id for name in names} - {name.id for name in names if name not in writes}


def _nodes(source: str) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(textwrap.dedent(source))))
    except SyntaxError:  # A lambda's line need not parse on its own.
        return []


def _appended_to(nodes: list[ast.AST]) -> list[ast.AST]:
    writes = []
    for node in nodes:
        if isinstance(node, ast.AugAssign):
            writes.append(getattr(node.target, "value", node.target))
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            method = node.value.func
            if isinstance(method, ast.Attribute) and method.attr in _APPENDERS:
                writes.append(method.value)
    return writes

"""Tasks: bundled benchmarks and users' own data, read into examples."""

from xbench.tasks.example import Example, Span
from xbench.tasks.fitting import FitData, fitting_data
from xbench.tasks.loading import load_task, members
from xbench.tasks.rationales import UNSPACED
from xbench.tasks.readers.json_files import read_json_records
from xbench.tasks.table import Columns, label_name, tidy_id, tidy_text
from xbench.tasks.task import Task, examples_key, task_from_examples

__all__ = [
    "UNSPACED",
    "Columns",
    "Example",
    "FitData",
    "Span",
    "Task",
    "examples_key",
    "fitting_data",
    "label_name",
    "load_task",
    "members",
    "read_json_records",
    "task_from_examples",
    "tidy_id",
    "tidy_text",
]

"""The manual's examples run, and it names all that the package has."""

import inspect
import re
from pathlib import Path

from support import EXAMPLES, PROJECT

import daybook

PAGE = (PROJECT / "docs/python.md").read_text()
METHODS = dict(inspect.getmembers(daybook.Repository, inspect.isfunction))


def test_the_examples_run():
    Path("examples").symlink_to(EXAMPLES)
    examples, names = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL), {}
    assert examples
    for example in examples:
        exec(compile(example, "docs/python.md", "exec"), names)


def test_every_method_and_error_is_in_the_manual_and_has_a_docstring():
    errors = dict(inspect.getmembers(daybook.errors, inspect.isclass))
    errors = {name: kind for name, kind in errors.items() if issubclass(kind, Exception)}
    assert errors.keys() <= set(daybook.__all__)
    for name, member in (METHODS | errors).items():
        assert name.startswith("_") or (member.__doc__ and f"`{name}`" in PAGE), name

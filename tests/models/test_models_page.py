import re
from pathlib import Path

import pytest


@pytest.mark.parametrize("name", ["models.md", "back.md"])
def test_the_examples_run_and_their_assertions_hold(name):
    page = (Path(__file__).parents[2] / "docs" / name).read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", page, flags=re.DOTALL)
    assert examples
    exec("\n".join(examples), {})

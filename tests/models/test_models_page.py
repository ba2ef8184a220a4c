import re
from pathlib import Path


def test_the_examples_run_and_their_assertions_hold():
    page = (Path(__file__).parents[2] / "docs" / "models.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", page, flags=re.DOTALL)
    assert examples
    exec("\n".join(examples), {})

import re
from pathlib import Path


def test_the_examples_run_and_their_assertions_hold(shared_data):
    page = (Path(__file__).parents[2] / "docs" / "fitting-equations.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", page, flags=re.DOTALL)
    assert examples
    exec("\n".join(examples), {"folder": shared_data / "real"})

import pytest


@pytest.fixture
def columns(tmp_path):
    """Write a text file from a heading and the cells of each column."""

    def write(heading, *cells, separator=","):
        rows = (separator.join(map(str, row)) for row in zip(*cells, strict=True))
        path = tmp_path / "columns.csv"
        path.write_text("\n".join([heading, *rows]), encoding="utf-8")
        return path

    return write

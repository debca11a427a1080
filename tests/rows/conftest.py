import pytest

from relay_actors import Schema
from relay_actors.cli.batch.rows import read_rows


@pytest.fixture
def rows(tmp_path):
    """Saves text or bytes as a file, and reads it by a type or a schema."""

    def rows(content, kind=True, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        schema = kind if isinstance(kind, dict | bool) else Schema.of(kind).json_schema
        return list(read_rows(path, schema, **options))

    return rows


@pytest.fixture
def values(rows):
    """Like `rows`, for a file with no bad row."""

    def values(*arguments, **options):
        found = rows(*arguments, **options)
        assert [row.error for row in found if row.error] == []
        return [row.value for row in found]

    return values

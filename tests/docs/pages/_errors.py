async def error_of(awaitable, kind):
    """Like `pytest.raises`, which would cost each page the import of pytest."""
    try:
        value = await awaitable
    except kind as error:
        return error
    raise AssertionError(f"gave {value!r}, and did not raise {kind.__name__}")

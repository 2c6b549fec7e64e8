import pytest

from tests.limits import lower


@pytest.fixture(params=[None, 1, 7], ids=lambda size: f"blocks of {size or 'usual size'}")
def any_blocks(request, monkeypatch):
    """Text is cut at every possible place, except in the head that holds the header."""
    if request.param is not None:
        lower(monkeypatch, "ncfair.data.readers.streams.HEAD_BYTES", 64)
        lower(monkeypatch, "ncfair.data.readers.streams.BLOCK_BYTES", request.param)

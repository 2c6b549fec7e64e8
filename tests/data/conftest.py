import pytest

from ncfair.data.readers import streams


@pytest.fixture(params=[None, 1, 7], ids=lambda size: f"blocks of {size or 'usual size'}")
def any_blocks(request, monkeypatch):
    """Text is cut at every possible place, except in the head that holds the header."""
    if request.param is not None:
        monkeypatch.setattr(streams, "HEAD_BYTES", 64)
        monkeypatch.setattr(streams, "BLOCK_BYTES", request.param)

"""Small limits, so that a few rows take the paths of a large table."""

import re
import sys
from importlib import import_module
from pathlib import Path

from ncfair.data.options import ReadOptions
from ncfair.scan.sources.local import FrameSource


class InBatches(FrameSource):
    def __init__(self, data, rows, **options):
        super().__init__(data, ReadOptions(**options))
        self._rows = rows

    def open(self, inputs, *, whole=False, batch_rows=None):
        return super().open(inputs, whole=whole, batch_rows=self._rows)


def lower(monkeypatch, path, value):
    """Sets a limit that cannot be passed in, wherever it was imported. It must still be in use."""
    home, _, name = path.rpartition(".")
    usual = getattr(import_module(home), name)
    holders = [
        module
        for key, module in list(sys.modules.items())
        if key.startswith("ncfair.") and vars(module).get(name) is usual
    ]
    uses = sum(len(re.findall(rf"\b{name}\b", Path(m.__file__).read_text())) - 1 for m in holders)
    assert uses > 0, f"nothing reads {path}"
    for module in holders:
        monkeypatch.setattr(module, name, value)

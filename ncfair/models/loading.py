"""From a file or a Python object to a model."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from ncfair.errors import ModelError
from ncfair.ir.nodes import Feature
from ncfair.models.binding import Bound, Loaded
from ncfair.models.formats.arrays import ArrayRuntime, LogisticMixture, Network


def load_model(source: Path | object) -> Loaded:
    """A path is an ONNX file. Raises ModelError, or UsageError if the `onnx` extra is absent."""
    if isinstance(source, str | os.PathLike):
        from ncfair.models.formats.onnx.runtime import read_onnx

        return Loaded(*read_onnx(Path(source)))
    if isinstance(source, Network | LogisticMixture):
        return Loaded(ArrayRuntime(source))
    if isinstance(source, type):
        raise ModelError(f"{source.__name__} is a class, not a trained model")
    if "torch" in sys.modules and isinstance(source, sys.modules["torch"].nn.Module):
        from ncfair.models.formats.pytorch.runtime import TorchRuntime

        return Loaded(TorchRuntime(source))
    if hasattr(source, "get_params") or (hasattr(source, "predict") and not callable(source)):
        from ncfair.models.formats.sklearn.runtime import EstimatorRuntime

        return Loaded(EstimatorRuntime(source))
    if callable(source):
        from ncfair.models.formats.function import FunctionRuntime

        return Loaded(FunctionRuntime(source))
    raise ModelError(
        f"a value of type {type(source).__name__} is not a model\n"
        "help: give the path of an ONNX file, a scikit-learn estimator, a PyTorch module,"
        " a function, a Network or a LogisticMixture"
    )


def bind_matrix(model: object, features: Sequence[Feature], by_name: bool) -> Bound:
    """A classifier over the columns of a table. Names are used only if both sides have them."""
    runtime = load_model(model).runtime
    by_name = runtime.names is not None and by_name
    if runtime.names is not None and not by_name and len(features) == len(runtime.names):
        # A bare matrix has no names to check, so it is in the order of training.
        named = zip(runtime.names, features, strict=True)
        features, by_name = [Feature(name, feature.type) for name, feature in named], True
    return Bound(runtime, features, by_name=by_name, outcome=None, classify=True)

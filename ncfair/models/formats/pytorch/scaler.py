"""The scaler inside a PyTorch module, found by watching what reaches its layers.

People write `(x - mean) / sd` in too many ways to read it from a trace.
"""

from __future__ import annotations

import copy
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from ncfair.models.structure import Floats, Scaler

_TRIED = np.array([1.0, 2.0**10, 2.0**20])


def find_scaler(module: Any, width: int, dtype: Any) -> Scaler | None:
    with torch.inference_mode(False), torch.no_grad():
        module = copy.deepcopy(module)
        found = np.array([_scaling(module, feature, width, dtype) for feature in range(width)])
        # What changes with the trained weights says nothing of a feature's units.
        for weights in module.parameters():
            weights *= 2 if weights.requires_grad else 1
        for feature in np.flatnonzero(found[:, 0] != 1):
            if _scaling(module, int(feature), width, dtype)[0] != found[feature, 0]:
                found[feature] = 1, 0
    return Scaler(*found.T) if np.any(found[:, 0] != 1) else None


def standardiser(norm: Any) -> Scaler:
    """A batch norm before its trained gain."""
    mean, variance = (each.double().numpy() for each in (norm.running_mean, norm.running_var))
    return Scaler.standard(mean, variance + norm.eps)


def _scaling(module: Any, feature: int, width: int, dtype: Any) -> tuple[float, float]:
    """The scale and offset with which a feature fills one column of the first layer it meets."""
    people = torch.ones(len(_TRIED), width, dtype=dtype)
    people[:, feature] = torch.from_numpy(_TRIED)
    for seen in _layer_inputs(module, people):
        if not len(changed := np.flatnonzero(np.ptp(seen, axis=0) > 0)):
            continue
        first, middle, last = seen[:, changed[0]]
        scale = (last - first) / (_TRIED[2] - _TRIED[0])
        is_line = np.isclose(middle - first, scale * (_TRIED[1] - _TRIED[0]), rtol=0.01, atol=0)
        if len(changed) == 1 and is_line:
            return float(scale), float(first - scale * _TRIED[0])
        break
    return 1.0, 0.0


def _layer_inputs(module: Any, people: Any) -> list[Floats]:
    """In the order of the calls. A batch norm's are standardised."""
    inputs = []

    def watch(layer: Any, arguments: tuple[Any, ...]) -> None:
        seen = arguments[0].detach().double().numpy().reshape(len(people), -1).copy()
        if getattr(layer, "running_var", None) is not None:
            scale, offset = standardiser(layer)
            seen = seen * scale + offset
        inputs.append(np.where(np.isfinite(seen), seen, np.nan))

    layers = (x for x in module.modules() if isinstance(x, torch.nn.Linear | torch.nn.BatchNorm1d))
    hooks = [layer.register_forward_pre_hook(watch) for layer in layers]
    with suppress(Exception):  # as when the feature is an index into a table
        module(people)
    for hook in hooks:
        hook.remove()
    return inputs

"""PyTorch modules: running them, and reading those that are a chain of dense layers."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ncfair.models.building import activate, affine, rescale, unchanged
from ncfair.models.runtime import Columns, Runtime, as_matrix, digest, own_copy
from ncfair.models.structure import FLOAT32, Floats, Structure, Untranslatable, plain_columns

_IMPORTED_IN = os.getpid()
_KEEP_VALUES = {"dropout", "identity", "flatten", "squeeze", "view", "reshape", "contiguous"}


class TorchRuntime(Runtime):
    def __init__(self, module: Any) -> None:
        # Dropout and batch statistics are switched off.
        self.module = own_copy(module).cpu().eval()
        dtypes = [weights.dtype for weights in self.module.parameters()]
        self._dtype = next((dtype for dtype in dtypes if dtype.is_floating_point), torch.float32)
        first = (
            self.module[0] if isinstance(module, torch.nn.Sequential) and len(module) else module
        )
        self.width = first.in_features if isinstance(first, torch.nn.Linear) else None

    def fingerprint(self) -> object:
        return digest(torch.save, self.module)

    def run(self, columns: Columns, names: Sequence[str] | None) -> NDArray[Any]:
        if os.getpid() != _IMPORTED_IN:
            # A forked child that uses its parent's OpenMP threads waits for ever.
            torch.set_num_threads(1)
        with torch.no_grad():
            return _numbers(self.module(torch.from_numpy(as_matrix(columns)).to(self._dtype)))

    def translate(self, width: int) -> Structure:
        if self._dtype not in (torch.float32, torch.float64):
            raise Untranslatable(f"it computes in {self._dtype}")
        try:
            traced = torch.fx.symbolic_trace(torch.nn.Sequential(self.module))
        except Exception as error:
            raise Untranslatable("its `forward` cannot be traced") from error
        float32 = self._dtype == torch.float32
        structure = unchanged(plain_columns(width, *[FLOAT32] * float32), float32=float32)
        previous, *nodes = (node for node in traced.graph.nodes if node.op != "get_attr")
        for node in nodes:
            if not node.args or node.args[0] is not previous:
                raise Untranslatable("its layers do not form a single chain")
            if node.op != "output":
                structure, previous = _apply(structure, node, traced), node
        return structure


def _numbers(tensor: Any) -> Floats:
    numbers: Floats = torch.as_tensor(tensor, dtype=torch.float64).detach().numpy()
    return numbers


def _apply(structure: Structure, node: Any, traced: Any) -> Structure:
    layer = traced.get_submodule(node.target) if node.op == "call_module" else None
    name = getattr(node.target, "__name__", node.target) if layer is None else type(layer).__name__
    match name.lower().rstrip("_"):
        case "linear" if layer is not None:
            bias = 0.0 if layer.bias is None else _numbers(layer.bias)
            return affine(structure, _numbers(layer.weight).T, bias)
        case "batchnorm1d" if layer is not None and layer.track_running_stats:
            scale = 1 / np.sqrt(_numbers(layer.running_var) + layer.eps)
            structure = rescale(structure, scale, -scale * _numbers(layer.running_mean))
            if not layer.affine:
                return structure
            return rescale(structure, _numbers(layer.weight), _numbers(layer.bias))
        case "relu" | "tanh" | "sigmoid" | "softmax" as activation:
            return activate(structure, activation)
        case "logsoftmax" | "log_softmax" if all(user.op == "output" for user in node.users):
            return structure  # the same logits, shifted alike
        case "add" | "sub" | "mul" | "truediv" as operation if not node.kwargs:
            operand = _constant(node.args[1], traced)
            if operation in ("add", "sub"):
                return rescale(structure, offset=operand if operation == "add" else -operand)
            return rescale(structure, operand if operation == "mul" else 1 / operand)
        case kept if kept in _KEEP_VALUES:
            return structure
    raise Untranslatable(f"it uses {name}")


def _constant(argument: Any, traced: Any) -> Floats:
    if not isinstance(argument, torch.fx.Node):
        return _numbers(argument)
    if argument.op != "get_attr":
        raise Untranslatable("its layers do not form a single chain")
    owner, _, name = argument.target.rpartition(".")
    return _numbers(getattr(traced.get_submodule(owner), name))

"""The protobuf messages of an ONNX file, and their contents as arrays."""

from __future__ import annotations

import runpy
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ncfair.errors import import_extra
from ncfair.models.structure import Untranslatable

PURPOSE = "reading an ONNX model"
FLOAT, INT64, STRING, DOUBLE = 1, 7, 8, 11
DTYPES: dict[int, Any] = {
    FLOAT: np.float32,
    2: np.uint8,
    3: np.int8,
    5: np.int16,
    6: np.int32,
    INT64: np.int64,
    STRING: np.object_,
    9: np.bool_,
    10: np.float16,
    DOUBLE: np.float64,
}
_FIELDS = {
    FLOAT: "float_data",
    2: "int32_data",
    6: "int32_data",
    INT64: "int64_data",
    DOUBLE: "double_data",
}


@cache
def model_message() -> Any:
    """The class ModelProto. Importing all of `onnx` takes longer than most proofs do."""
    spec = find_spec("onnx")
    if spec is None or spec.origin is None:
        return import_extra("onnx", "onnx", PURPOSE).ModelProto
    return runpy.run_path(str(Path(spec.origin).with_name("onnx_ml_pb2.py")))["ModelProto"]


def to_array(tensor: Any) -> NDArray[Any]:
    kind = tensor.data_type
    if kind == STRING:
        array = _texts(tensor.string_data)
    elif kind not in _FIELDS:
        raise Untranslatable("it has weights that are neither float32 nor float64")
    elif tensor.raw_data:
        array = np.frombuffer(tensor.raw_data, np.dtype(DTYPES[kind]).newbyteorder("<"))
    else:
        array = np.array(getattr(tensor, _FIELDS[kind]), DTYPES[kind])
    return array.reshape(tuple(tensor.dims))


def _texts(encoded: Any) -> NDArray[Any]:
    return np.array([text.decode() for text in encoded], dtype=object)


def attributes(node: Any, prefix: str = "") -> dict[str, Any]:
    """Lists become arrays. `x_as_tensor`, which holds x in float64, is given as x."""
    found = {}
    for attribute in node.attribute:
        if not attribute.name.startswith(prefix):
            continue
        match attribute.type:
            case attribute.FLOAT:
                value = attribute.f
            case attribute.INT:
                value = attribute.i
            case attribute.STRING:
                value = attribute.s.decode()
            case attribute.TENSOR:
                value = to_array(attribute.t)
            case attribute.FLOATS:
                value = np.array(attribute.floats[:], np.float32)
            case attribute.INTS:
                value = np.array(attribute.ints[:], np.int64)
            case attribute.STRINGS:
                value = _texts(attribute.strings)
            case _:
                continue
        found[attribute.name.removesuffix("_as_tensor")] = value
    return found

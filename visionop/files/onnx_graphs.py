"""Writing a torch module as an ONNX file that is right at other sizes too."""

import importlib.util
import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn

from ..errors import VisionopError, first_line
from .atomic import atomic_write

TOLERANCE = 1e-3
OPSET = 20
LIBRARIES = "onnx", "onnxruntime", "onnxscript"


def write_onnx(
    path: Path,
    module: nn.Module,
    examples: Sequence[Mapping[str, Tensor]],
    output: str,
    free_axes: Mapping[int, str],
    metadata: Mapping[str, str],
) -> float:
    """Record `module` on the first example, and save it only if it is right on the others.

    Returns:
        The largest `difference`.
    """
    if not all(map(importlib.util.find_spec, LIBRARIES)):
        raise VisionopError(f"ONNX export needs the onnx extra: pip install {' '.join(LIBRARIES)}")
    import onnxruntime

    first, *others = examples
    # Opened first, so that a folder that cannot be written is found at once.
    with atomic_write(path) as file:
        with _exporter_errors(), torch.no_grad():
            program = torch.onnx.export(
                module,
                tuple(first.values()),
                input_names=list(first),
                output_names=[output],
                dynamic_shapes=[dict(free_axes)] * len(first),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
            assert program is not None
            for node in program.model.graph.all_nodes():  # Stack traces, with the paths of this computer.
                node.metadata_props.clear()
            program.model.metadata_props.update(metadata)
            content = program.model_proto.SerializeToString()
            options = onnxruntime.SessionOptions()
            options.log_severity_level = 4
            session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
            results = [session.run(None, {name: x.numpy() for name, x in each.items()})[0] for each in others]
        with torch.no_grad():
            error = max(
                difference(torch.from_numpy(y), module(*each.values())) for y, each in zip(results, others)
            )
        if not error <= TOLERANCE:
            raise VisionopError(
                f"{path}: not saved, as at other sizes it differs from the model by {error:.2g}"
            )
        file.write(content)
    return error


def difference(actual: Tensor, expected: Tensor) -> float:
    """The largest, over the largest expected value if that is above 1. Infinite if they do not match up."""
    if actual.shape != expected.shape:
        return torch.inf
    return float(((actual - expected).abs().max() / expected.abs().max().clamp(min=1)).nan_to_num(torch.inf))


@contextmanager
def _exporter_errors() -> Iterator[None]:
    """The exporter's remarks on its own workings mean nothing to the user, and its errors fill pages."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception as error:  # The exporter, protobuf and the runtime share no base class.
        raise VisionopError(f"cannot export this model: {first_line(error.__cause__ or error)}") from error
    finally:
        logger.setLevel(level)

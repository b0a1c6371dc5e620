"""Running the light-field networks over volumes of evidence. Probabilities are bytes: 255 is certain."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.tiles import blocks
from fiberstudio.lightfield.evidence import BACKGROUND, INPUT_STEP, as_bytes, to_input
from fiberstudio.lightfield.examples import PLANE_AXIS
from fiberstudio.lightfield.planes import merge_evidence, merged_by_mean, merged_by_vote
from fiberstudio.project.captures import find_network
from fiberstudio.project.models import list_models

if TYPE_CHECKING:
    from fiberstudio.nn.volume_strips import VolumePredictor

_BLOCK = (208, 704, 704)
"""Its features take 8 bytes a voxel in half precision."""
_PIXELS_AT_ONCE = 2**20


def model_names() -> list[str]:
    """The light-field models in the library, each once."""
    names = (model.name for model in list_models() if model.card and model.card.purpose == "lightfield")
    return list(dict.fromkeys(re.sub(r"-(f|h|v|merge)$", "", name) for name in names))


def volume_predictor(path: Path, device: str) -> "VolumePredictor":
    from fiberstudio.nn.volume_strips import load_volume_predictor

    return load_volume_predictor(path, device, BACKGROUND, INPUT_STEP)


def predict_volume(path: Path, evidence: np.ndarray, device: str, *, progress: Progress = SILENT) -> np.ndarray:
    """(plane, channel, y, x) to (plane, y, x), in blocks that leave no seams."""
    predictor = volume_predictor(path, device)
    probability = np.empty((evidence.shape[0], *evidence.shape[2:]), np.uint8)
    parts = blocks(probability.shape, _BLOCK, (predictor.margin,) * 3)
    for block, part in zip(parts, progress.parts(len(parts)), strict=True):
        planes, rows, columns = block.padded
        inputs = np.ascontiguousarray(evidence[planes, :, rows, columns])
        probability[block.core] = predictor(inputs, partial(part.update, stage="Segmenting"))[block.inner]
    return probability


def predict_planes(path: Path, focal: np.ndarray, network: str, device: str, *, progress: Progress) -> np.ndarray:
    """One of the U-Nets F, H and V over the bytes of a focal stack."""
    from fiberstudio.nn.predict import load_predictor

    predictor = load_predictor(path, device)
    probability = np.empty_like(focal)
    planes, answers = (np.moveaxis(volume, PLANE_AXIS[network], 0) for volume in (focal, probability))
    count = max(_PIXELS_AT_ONCE // planes[0].size, 1)
    for first in range(0, len(planes), count):
        progress.update(first / len(planes), f"Network {network.upper()}")
        answers[first : first + count] = as_bytes(predictor(to_input(planes[first : first + count, None]))[:, 0])
    return probability


def predict_three(model: str, focal: np.ndarray, device: str, *, progress: Progress = SILENT) -> dict[str, np.ndarray]:
    return {
        name: predict_planes(find_network(model, name), focal, name, device, progress=part)
        for name, part in zip(PLANE_AXIS, progress.parts(3), strict=True)
    }


def merge_three(
    model: str, focal: np.ndarray, three: Mapping[str, np.ndarray], rule: str, device: str, *, progress: Progress
) -> np.ndarray:
    if rule != "learned":
        return merged_by_vote(three) if rule == "vote" else merged_by_mean(three)
    return predict_volume(find_network(model, "merge"), merge_evidence(focal, three), device, progress=progress)

"""All that is needed to resume training, in one file that is replaced whole."""

from pathlib import Path

from fiberstudio.core.errors import InputError
from fiberstudio.core.fitting import FitHistory
from fiberstudio.core.model_file import Weights, open_arrays, write_arrays
from fiberstudio.nn.learner import Learner
from fiberstudio.nn.weights import set_weights

_REMEDY = "Delete it to train from the start."


def save_checkpoint(path: Path, learner: Learner, best: Weights, history: FitHistory) -> None:
    with learner.device.in_use():
        parts = {"module": learner.weights(), "optimizer": learner.optimizer_state(), "best": best}
    arrays = {f"{part}:{name}": array for part, content in parts.items() for name, array in content.items()}
    write_arrays(path, arrays, {"history": history.model_dump_json()})


def load_checkpoint(path: Path, learner: Learner) -> tuple[Weights, FitHistory]:
    """Restores the learner; returns the best weights so far and the history."""
    parts: dict[str, Weights] = {"module": {}, "optimizer": {}, "best": {}}
    with open_arrays(path, "training checkpoint", _REMEDY) as stored:
        history = FitHistory.model_validate_json(stored.metadata()["history"])
        for key in stored.keys():  # noqa: SIM118
            part, name = key.split(":", 1)
            parts[part][name] = stored.get_tensor(key)
    try:
        with learner.device.in_use():
            set_weights(learner.module, parts["module"])
            learner.set_optimizer_state(parts["optimizer"])
    except (RuntimeError, ValueError, IndexError) as error:
        raise InputError(f"{path}: this checkpoint belongs to another network or optimizer. {_REMEDY}") from error
    return parts["best"], history

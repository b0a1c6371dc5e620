"""Trace and measure fibers in microscope volumes.

Each name is loaded on first use, so importing the package is quick.
"""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from fiberstudio.core.design import Design
    from fiberstudio.core.errors import Cancelled, FiberStudioError
    from fiberstudio.core.progress import Progress
    from fiberstudio.core.recipe import Recipe
    from fiberstudio.core.sample import Sample
    from fiberstudio.io import open_volume
    from fiberstudio.project.recipes import load_recipe, save_recipe
    from fiberstudio.workflows.analyze import analyze
    from fiberstudio.workflows.batch import Options
    from fiberstudio.workflows.measure import Analysis
    from fiberstudio.workflows.study.run import run_study
    from fiberstudio.workflows.study.sample_files import gather_samples
    from fiberstudio.workflows.training.labels import open_dataset
    from fiberstudio.workflows.training.settings import TrainSettings
    from fiberstudio.workflows.training.train import train

__version__ = "0.2.0"
__all__ = [
    "Analysis",
    "Cancelled",
    "Design",
    "FiberStudioError",
    "Options",
    "Progress",
    "Recipe",
    "Sample",
    "TrainSettings",
    "__version__",
    "analyze",
    "gather_samples",
    "load_recipe",
    "open_dataset",
    "open_volume",
    "run_study",
    "save_recipe",
    "train",
]

__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "core.design": ["Design"],
        "core.errors": ["Cancelled", "FiberStudioError"],
        "core.progress": ["Progress"],
        "core.recipe": ["Recipe"],
        "core.sample": ["Sample"],
        "io": ["open_volume"],
        "project.recipes": ["load_recipe", "save_recipe"],
        "workflows.analyze": ["analyze"],
        "workflows.batch": ["Options"],
        "workflows.measure": ["Analysis"],
        "workflows.study.run": ["run_study"],
        "workflows.study.sample_files": ["gather_samples"],
        "workflows.training.labels": ["open_dataset"],
        "workflows.training.settings": ["TrainSettings"],
        "workflows.training.train": ["train"],
    },
)

"""What teaching gains on other images: python -m benchmarks.teaching --data DIR [PART ...]

Corrections and traces are made by this script, from the masks of the images' authors.
"""

import argparse
import sys
import time
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.spatial import KDTree

from benchmarks import references
from benchmarks.muscle import simulated_muscle
from fiberstudio import Recipe, analyze
from fiberstudio.core.edits import Delete
from fiberstudio.core.model_file import write_model
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.tiles import WHOLE, clip_box
from fiberstudio.core.volume import ArrayVolume
from fiberstudio.io.identity import identify
from fiberstudio.metrics.agreement import centerline_scores
from fiberstudio.metrics.likeness import Places
from fiberstudio.project.annotations import Annotations, CompleteRegion, Stroke, annotation_key, save_annotations
from fiberstudio.project.store import Project
from fiberstudio.simulate.muscle import Muscle
from fiberstudio.workflows.projects import trace_entry
from fiberstudio.workflows.training.labels import feed_of, folder_dataset, project_dataset
from fiberstudio.workflows.training.masks import mask_centerlines
from fiberstudio.workflows.training.settings import TrainSettings
from fiberstudio.workflows.training.teach import ROUND, teach
from fiberstudio.workflows.training.train import train
from fiberstudio.workflows.training.unsure import least_sure_places

TOLERANCE = 3
REGION = 192
VIEW = np.s_[0:1, 0:64, 0:64]


class Bench:
    def __init__(self, options, scratch):
        self.data, self.scratch, self.images = options.data, scratch, options.images
        self.marked = [*(("neurites", index) for index in options.images), ("actin", 0)]
        self.long = TrainSettings(minutes=options.train_seconds / 60, clock="cpu")
        self.short = ROUND.changed(minutes=options.teach_seconds / 60, clock="cpu")
        self.cases = cache(self._cases)

    def _cases(self, name):
        """Each image as a model is fed it, and its truth."""
        traced = references.traced(self.data, name)
        return [(feed_of(ArrayVolume(image), Recipe(), SILENT), truth) for image, truth in traced]

    def report(self, title, name, learned, model):
        """The mean centerline F1 of the images that were not learned from."""
        others = [case for index, case in enumerate(self.cases(name)) if index not in learned]
        before, after = (
            np.mean([centerline_scores(fibers(feed, each), truth, TOLERANCE).f1 for feed, truth in others])
            for each in ("default", str(model))
        )
        image, truth = simulated_muscle(Muscle(cover=0.6), 192)
        muscle = analyze(image, Recipe(model=str(model))).summary["total_length_px"] / truth.length - 1
        print(f"| {title} | {before:.3f} | {after:.3f} | {(after - before) / (1 - before):.0%} | {muscle:+.0%} |")

    def opened(self, project, name, index):
        """The image's entry, and its authors' fibers as (y, x) lines."""
        path = sorted(self.data.glob(f"traced/{name}/images/*"))[index]
        mask = references.read_image(path.parents[1] / "masks" / path.name) > 0
        true = mask_centerlines(mask, self.cases(name)[index][1].frame)
        return project.add_volume(identify(path)), [true.polyline(each)[:, 1:] for each in range(len(true))]

    def taught(self, project, entry):
        started = time.process_time()
        found = teach(project, entry.id, VIEW, self.short)
        print(f"{time.process_time() - started:.1f} s of processor time. {found.verdict}", file=sys.stderr)
        write_model(found.weights, found.card, self.scratch / "taught.safetensors")
        return self.scratch / "taught.safetensors"

    def trained(self, dataset):
        quiet = Progress(on_warning=lambda _: None)
        return train(dataset, self.scratch / "tuned.safetensors", self.long, replace=True, progress=quiet).path


def fibers(feed, model="default"):
    return feed.changed(model=model).fibers([clip_box(WHOLE, feed.grid.input_shape)])[0]


def mark(project, entry, annotations):
    save_annotations(project, annotation_key(project, entry.id, channel=1), annotations)


def apart(lines, others):
    """For each line, which of its points have none of the others near."""
    tree = KDTree(np.concatenate(others))
    return [tree.query(line)[0] > TOLERANCE for line in lines]


def masks(bench):
    for name, count in ("neurites", 3), ("actin", 2):
        dataset = folder_dataset(bench.data / "traced" / name)
        model = bench.trained(replace(dataset, images=dataset.images[:count]))
        bench.report(f"{count} masks of {name}", name, range(count), model)


def corrections(bench):
    """The 20 longest false or missed fibers of one image are deleted or traced."""
    for name, index in bench.marked:
        with Project.new() as project:
            entry, true = bench.opened(project, name, index)
            found = trace_entry(project, entry.id).tracing.network
            lines = [found.polyline(each)[:, 1:] for each in range(len(found))]
            errors = [
                (wrong.sum(), kind)
                for kinds, flags in ((found.ids.tolist(), apart(lines, true)), (true, apart(true, lines)))
                for kind, wrong in zip(kinds, flags, strict=True)
                if wrong.mean() > 0.7
            ]
            worst = [kind for _, kind in sorted(errors, key=lambda error: -error[0])[:20]]
            project.set_edits(entry.id, [Delete(fibers=(each,)) for each in worst if isinstance(each, int)])
            strokes = [Stroke(z=0, points=each.tolist()) for each in worst if not isinstance(each, int)]
            mark(project, entry, Annotations(strokes=strokes))
            model = bench.taught(project, entry)
            bench.report(f"{len(worst)} corrections on {name} {index + 1}", name, [index], model)


def careless(bench):
    """15 shaky traces, and a region in the thick of the fibers in which every second one is overlooked."""
    for name, index in bench.marked:
        with Project.new() as project:
            entry, true = bench.opened(project, name, index)
            random, side = np.random.default_rng(index), bench.cases(name)[index][1].frame.shape[1]
            top, left = (np.median(np.concatenate(true), axis=0) - REGION / 2).clip(0, side - REGION).astype(int)
            region = CompleteRegion(z=0, top=top, left=left, bottom=top + REGION, right=left + REGION)
            true = [true[each] for each in random.permutation(len(true)) if len(true[each]) > 10]
            inside = [line for line in true if region.holds(line).any()]
            marked = inside[::2] + [line for line in true if not region.holds(line).any()][:15]
            strokes = [Stroke(z=0, points=(line + random.normal(0, 1, 2)).tolist()) for line in marked]
            mark(project, entry, Annotations(strokes=strokes, regions=[region]))
            title = f"Careless marks on {name} {index + 1}"
            bench.report(f"{title}, Teach", name, [index], bench.taught(project, entry))
            if index == bench.images[0]:
                bench.report(f"{title}, Train", name, [index], bench.trained(project_dataset(project)))


def unsure(bench):
    """The wrong length in the first place that is suggested, and in places of that size on fibers taken at random."""
    for name in "neurites", "actin":
        rows = []
        for index, (feed, truth) in enumerate(bench.cases(name)):
            found, true = Places.along(fibers(feed)), Places.along(truth)
            wrong = [own[~own.are_in(other, TOLERANCE, None)] for own, other in ((found, true), (true, found))]
            tree = KDTree(np.concatenate([each.points[:, 1:] for each in wrong]))
            with Project.new() as project:
                _, y, x = least_sure_places(project, bench.opened(project, name, index)[0].id, 1)[0]
            middles = [((y.start + y.stop) / 2, (x.start + x.stop) / 2), *found.points[::20, 1:]]
            counts = tree.query_ball_point(middles, 50 * feed.grid.step[2], p=np.inf, return_length=True)
            rows.append((counts[0], counts[1:].mean()))
        first, usual = np.transpose(rows)
        print(f"{name}: {first.sum() / usual.sum():.1f} times the error; more in {sum(first > usual)} of {len(rows)}")


def main():
    parts = masks, corrections, careless, unsure
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(part.__name__ for part in parts))
    parser.add_argument("--data", type=Path, required=True, help="the folder of real files")
    parser.add_argument("--images", type=int, nargs="+", default=[0, 1, 4], help="the neurites to mark, from 0")
    parser.add_argument("--train-seconds", type=float, default=60, help="of processor time")
    parser.add_argument("--teach-seconds", type=float, default=8, help="of processor time")
    options = parser.parse_args()
    print("| Taught with | F1 before | After | Error removed | Length of simulated muscle |\n|---|---|---|---|---|")
    with TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        for part in parts:
            if not options.parts or part.__name__ in options.parts:
                part(bench)


if __name__ == "__main__":
    main()

"""Random work on one output folder through the window, the command and Python, with edits, copies and kills."""

import json
import random
import shutil
from pathlib import Path

import pytest

import fiberstudio
from fiberstudio import Design, Options, Recipe
from fiberstudio.cli.app import run
from fiberstudio.core.edits import Delete
from fiberstudio.export.document import Plot
from fiberstudio.gui import dialogs
from fiberstudio.gui.exporting import export_results
from fiberstudio.project.study import change_plan, set_labels
from fiberstudio.results import report, report_tests
from tests.workflows.study.study_helpers import analyze, contents, rows_of, write_mask, write_masks

NAMES, STEPS = "abcd", 25
GROUPS = dict(zip(NAMES, ["wt", "wt", "ko", "ko"], strict=True))
DESIGN = Design(metrics=("alignment",))


class Lab:
    def __init__(self, home, seed, window, settle, monkeypatch):
        self.home, self.window, self.settle, self.monkeypatch = home, window, settle, monkeypatch
        self.random, self.out, self.precious = random.Random(seed), home / "out", set()
        self.files = write_masks(home / "in", NAMES)
        self.out.mkdir()
        monkeypatch.setattr(dialogs, "choose_folder", lambda *_: self.out)
        state = self.state = window.state
        self.errors, self.has_records = [], True
        state.said.connect(lambda message: message.kind == "error" and self.errors.append(message.text))
        state.change_settings(from_mask=True)
        state.add_volumes(self.files, analyse=True)
        settle()
        set_labels(state.project, {entry.id: {"group": GROUPS[entry.name[0]]} for entry in state.project.volumes})
        change_plan(state.project, design=DESIGN)

    def pixel(self):
        return self.random.choice([0.5, 0.5, 2])

    def sheet(self):
        listed = self.random.choice(["abcd", "abc", "acd"])
        rows = [f"in/{name}.tif,{name},{GROUPS[name]}" for name in listed]
        (self.home / "s.csv").write_text("\n".join(["file,tissue,group", *rows]))
        return self.home / "s.csv"

    def command_analyse(self):
        assert analyze(self.random.choice(self.files), "--pixel-size", self.pixel(), "--out", self.out) == 0

    def command_study(self):
        options = "--metric", "alignment", "--pixel-size", self.pixel()
        assert analyze("--samples", self.sheet(), *options, "--out", self.out) == 0

    def command_compare(self):
        run(["compare", str(self.out), "--samples", str(self.sheet()), "--metric", "alignment"])

    def python_save(self):
        recipe = Recipe(from_mask=True, pixel_size=self.pixel())
        fiberstudio.analyze(self.random.choice(self.files), recipe).save(
            self.out, kinds=self.random.choice([[], ["vtk"]])
        )

    def python_study(self):
        assert not fiberstudio.run_study(
            self.sheet(), Recipe(from_mask=True), self.out, Options(design=DESIGN)
        ).failures

    def window_export(self):
        entry = self.random.choice(self.state.project.volumes)
        self.state.project.set_edits(entry.id, [Delete(fibers=(self.random.randint(1, 3),))])
        export_results(self.window, self.state)
        self.settle()

    def window_study(self):
        self.state.project.set_results_folder(self.out)
        self.window.show_page("study").run()
        self.settle()

    def user_edits(self):
        names = [name for name in contents(self.out) if not name.startswith(("superseded", "UNFINISHED"))]
        if names := [name for name in names if "/." not in f"/{name}"]:
            path = self.out / self.random.choice(sorted(names))
            earlier = path.read_bytes()
            path.write_bytes(earlier + b"\n" * self.random.randint(1, 3))
            self.precious = self.precious - {earlier} | {path.read_bytes()}

    def user_adds_a_file(self):
        path = self.random.choice([self.out, *sorted(self.out.glob("[abcd]"))]) / f"notes {self.random.random()}.txt"
        path.write_text(path.name)
        self.precious.add(path.read_bytes())

    def user_replaces_an_image(self):
        file = self.random.choice(self.files)
        self.precious |= {path.read_bytes() for path in self.out.glob(f"{file.stem}/fibers.csv")}
        write_mask(file, seed=self.random.randint(10, 10**6))

    def user_copies(self):
        hidden = shutil.ignore_patterns(*[".*"] * (self.random.random() < 0.5 and self.is_settled()))
        self.has_records &= not hidden(self.out, [".study.json"])
        self.out = shutil.copytree(self.out, self.out.with_name(f"{self.out.name}+"), ignore=hidden)

    def kill(self):
        """The folder is put back as it was at a random move of a file, which is all that a kill there would leave."""
        moves, frozen, replace = [self.random.randint(1, 40)], self.home / "frozen", Path.replace

        def counted(source, target):
            moves[0] -= source.is_relative_to(self.out)
            if moves[0] == 0 and not frozen.exists():
                shutil.copytree(self.out, frozen)
            return replace(source, target)

        with self.monkeypatch.context() as patch:
            patch.setattr(Path, "replace", counted)
            self.random.choice(self.doors())()
        if frozen.exists():
            shutil.rmtree(self.out)
            frozen.rename(self.out)

    def doors(self):
        return [
            self.command_analyse,
            self.command_study,
            self.python_save,
            self.python_study,
            self.window_export,
            self.window_study,
        ]

    def is_settled(self):
        return not [*self.out.glob("UNFINISHED.txt"), *self.out.rglob(".unfinished*")]

    def check(self, *, has_finished):
        assert self.precious <= {
            path.read_bytes() for path in self.out.rglob("*") if path.is_file() and ".partial" not in path.parts
        }
        assert not (has_finished and (self.out / "UNFINISHED.txt").exists()) and not self.errors
        records = {path.parent.name: json.loads(path.read_bytes()) for path in self.out.glob("*/run.json")}
        self.precious |= {
            (self.out / name / "traces.csv").read_bytes() for name, own in records.items() if own["edits"]
        }
        # Even after a kill, unless the summary is one that could not be told from the user's own.
        summary, self.has_records = self.out / "summary.csv", self.has_records or has_finished
        if has_finished or (summary.exists() and summary.read_bytes() not in self.precious and self.has_records):
            listed = {row["name"]: float(row["total_length_um"]) for row in rows_of(summary)}
            assert listed == pytest.approx({name: own["summary"]["total_length_um"] for name, own in records.items()})
            for name, length in listed.items():
                fibers = rows_of(self.out / name / "fibers.csv")
                assert sum(float(fiber["length_um"]) for fiber in fibers) == pytest.approx(length, rel=1e-4)
        if has_finished and (self.out / "tissues.csv").exists():
            for row in rows_of(self.out / "tissues.csv"):
                assert float(row["alignment"]) == pytest.approx(records[row["tissue"]]["summary"]["alignment"])


@pytest.mark.parametrize("seed", range(3))
def test_nothing_of_the_users_is_lost_and_the_summary_tells_the_truth(seed, tmp_path, window, settle, monkeypatch):
    # Drawing them would take most of the time.
    monkeypatch.setattr(report_tests, "dot_plot", lambda title, name, *_, **__: Plot(title, name, "<svg/>", (1, 1)))
    monkeypatch.setattr(report, "angle_plot", lambda title, *_: Plot(title, "angles.svg", "<svg/>", (1, 1)))
    monkeypatch.setattr(dialogs, "ask", lambda _, __, ___, answers: "Export" if "Export" in answers else answers[0])
    lab = Lab(tmp_path, seed, window, settle, monkeypatch)
    users = [lab.user_edits, lab.user_edits, lab.user_adds_a_file, lab.user_replaces_an_image, lab.user_copies]
    for _ in range(STEPS):
        step = lab.random.choice([*lab.doors(), *users, lab.command_compare, lab.kill, lab.kill])
        print(step.__name__)
        step()
        lab.check(has_finished=step in lab.doors())

"""A light field's run.json, put in the terms that the rules of this package take."""

from pathlib import Path

from pydantic import ValidationError

from fiberstudio.core.recipe import Recipe
from fiberstudio.core.result import Estimates, RunRecord
from fiberstudio.core.settings import Stage
from fiberstudio.lightfield.record import LightFieldRun
from fiberstudio.lightfield.settings import MEASURING, SEGMENTING, LightFieldSettings
from fiberstudio.results.freshness import INPUT, MODEL, VERSION, Wanted, why_out_of_date
from fiberstudio.results.ledger import RECORD

GRID, WHITE_FRAME = "Lenslet grid", "White frame"


def as_record(run: LightFieldRun) -> RunRecord:
    """What a capture's run has in common with a volume's."""
    asked = run.asked or run.settings
    return RunRecord(
        version=run.version,
        recipe=Recipe(from_mask=True, time=asked.time, channel=asked.channel),
        estimates=Estimates(channel=run.settings.channel or 1),
        input=run.input,
        model_hash="+".join(run.model_hashes.values()) or None,
        edits=tuple(edit.model_dump() for edit in run.edits),
        notes=run.notes,
    )


def why_capture_out_of_date(run: LightFieldRun, wanted: LightFieldRun, stage: Stage = "measures") -> list[str]:
    """As `why_out_of_date`, which it extends by the settings and the calibration that only a light field has."""
    before, after = run.asked or run.settings, wanted.asked or wanted.settings
    names = (*SEGMENTING, *(MEASURING if stage == "measures" else ()))
    differing = [name for name in names if getattr(before, name) != getattr(after, name)]
    grids = [own.given_grid for own in (run, wanted)]
    whites = [own.white_frame and own.white_frame.digest for own in (run, wanted)]
    titles = [str(LightFieldSettings.model_fields[name].title) for name in differing]
    titles += [title for title, (then, now) in ((GRID, grids), (WHITE_FRAME, whites)) if then != now]
    return list(dict.fromkeys([*titles, *why_out_of_date(as_record(run), Wanted.like(as_record(wanted)), stage)]))


def saved_capture_run(folder: Path) -> LightFieldRun | None:
    try:
        return LightFieldRun.model_validate_json((folder / RECORD).read_bytes())
    except (OSError, ValidationError):
        return None


def why_kept(folder: Path, run: LightFieldRun) -> str:
    """Why the result in `folder` could not be made again, once `run` has taken its place; empty if it could."""
    if not (earlier := saved_capture_run(folder)):
        return "they are of another kind" if (folder / RECORD).exists() else ""
    # Another route uses other networks, which does not make the earlier ones unavailable.
    shared = {name: run.model_hashes.get(name, used) for name, used in earlier.model_hashes.items()}
    changes = why_capture_out_of_date(earlier, run.model_copy(update={"model_hashes": shared}))
    if INPUT in changes or not (earlier.input and run.input):
        return "they are of another capture"
    if earlier.edits and changes:
        return "they hold corrections made by hand"
    if VERSION in changes or MODEL in changes:
        return "other networks, or another version of FiberStudio, made them"
    return ""

"""Checking a study's labels, so that no tissue counts twice and no groups are pooled by mistake."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from fiberstudio.core.design import Design, GroupCase
from fiberstudio.core.errors import AmbiguityError, InputError, SettingError
from fiberstudio.core.group_names import case_may_matter
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.sample import Sample, cell_name
from fiberstudio.io.sheets import folded
from fiberstudio.io.study_names import guess_design, tissue_names


def labelled_by_names(samples: Sequence[Sample]) -> list[Sample] | None:
    """The samples with the groups and tissues that their paths show, if those show any groups."""
    guesses = guess_design([Path(sample.file) for sample in samples])
    if not any(guess.group for guess in guesses):
        return None
    pairs = zip(samples, guesses, strict=True)
    return [sample.model_copy(update={"group": guess.group, "tissue": guess.tissue}) for sample, guess in pairs]


def checked_design(samples: Sequence[Sample], case: GroupCase = "ask", *, progress: Progress = SILENT) -> list[Sample]:
    """The samples with one spelling of each label. Refuses labels that could count a tissue twice."""
    if not any(sample.group for sample in samples):
        return list(samples)
    if not any(sample.tissue for sample in samples):
        samples = _with_tissues(samples)
    for label in "tissue", "group", "batch", "factor":
        blank = [sample.file for sample in samples if not getattr(sample, label)]
        if blank and len(blank) < len(samples):
            raise InputError(f"{blank[0]} has no {label} in the sample table. Fill that column in for every file.")
        samples = _one_spelling(samples, label, case if label in ("group", "factor") else "ignore", progress)

    batches, doses = defaultdict(set), defaultdict(set)
    for sample in samples:
        batches[cell_name(sample.group, sample.factor), sample.tissue].add(sample.batch)
        doses[sample.group].add(sample.dose)
    for (group, tissue), found in batches.items():
        if len(found) > 1:
            raise InputError(
                f"Tissue {tissue} of group {group} is in the batches {' and '.join(sorted(found))}. "
                "Give different tissues different names, and one tissue one batch."
            )
    if mixed := [group for group, found in doses.items() if len(found) > 1]:
        raise InputError(f"Group {mixed[0]} has more than one dose. Give each dose a group of its own.")
    return list(samples)


def _with_tissues(samples: Sequence[Sample]) -> list[Sample]:
    """Short names, which can be paired, where the files' names show the same groups. Whole ones otherwise."""
    named = labelled_by_names(samples) or []
    pairs = {(sample.group, guess.group) for sample, guess in zip(samples, named, strict=False)}
    if named and len(pairs) == len({sample.group for sample in samples}):
        tissues = [guess.tissue for guess in named]
    else:
        tissues = tissue_names([Path(sample.file) for sample in samples])
    return [sample.model_copy(update={"tissue": tissue}) for sample, tissue in zip(samples, tissues, strict=True)]


def _one_spelling(samples: Sequence[Sample], label: str, case: GroupCase, progress: Progress) -> list[Sample]:
    alike: dict[str, list[str]] = defaultdict(list)
    for text in dict.fromkeys(getattr(sample, label) for sample in samples):
        alike[folded(text)].append(text)
    chosen: dict[str, str] = {}
    for spellings in alike.values():
        is_doubtful = case_may_matter(spellings)
        if is_doubtful and case == "ask":
            raise AmbiguityError(
                f"The {label}s {', '.join(map(repr, spellings))} differ only in case. Are they different?",
                "If so, give --group-case keep. If not, give --group-case ignore, or spell them alike.",
                {"Different": "keep", "The same": "ignore"},
            )
        firsts: dict[str, str] = {}
        for text in spellings:
            chosen[text] = firsts.setdefault(folded(text, keep_case=is_doubtful and case == "keep"), text)
            if chosen[text] != text:
                progress.note(f'The {label} "{text}" is taken to be "{chosen[text]}".')
    return [sample.model_copy(update={label: chosen[getattr(sample, label)]}) for sample in samples]


def settled_design(samples: Sequence[Sample], design: Design) -> Design:
    """Depth ranges, channels or time points of one image in different groups are paired, whatever was asked."""
    of_tissue, of_image = defaultdict(set), defaultdict(set)
    for sample in samples:
        of_tissue[sample.batch, sample.tissue].add((sample.group, sample.factor))
        of_image[sample.file, sample.settings.get("series", 1), sample.batch, sample.tissue].add(
            (sample.group, sample.factor)
        )
    if design.paired and max(map(len, of_tissue.values()), default=0) < 2:
        raise SettingError("No tissue has the same name in two groups, so none can be paired. Name each pair alike.")
    if any(len(cells) > 1 for cells in of_image.values()):
        return design.model_copy(update={"paired": True})
    return design

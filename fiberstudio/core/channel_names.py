"""Channels as settings. A name is preferred, since it finds the channel in files that order them differently."""

from fiberstudio.core.recipe import NO_NUCLEI


def channels_called(names: tuple[str, ...], name: str) -> list[int]:
    """Counted from 0."""
    return [index for index, own in enumerate(names) if own.strip().casefold() == name.strip().casefold()]


def channel_index(names: tuple[str, ...], setting: int | str) -> int | None:
    """Counted from 0. None if the setting finds no channel, or several."""
    if isinstance(setting, int):
        return setting - 1 if setting <= len(names) else None
    return found[0] if len(found := channels_called(names, setting)) == 1 else None


def channel_setting(names: tuple[str, ...], index: int) -> int | str:
    """Its name, or its number where the name would mean something else, as 488 would."""
    name = names[index].strip()
    is_usable = not name.isdecimal() and name.casefold() not in ("", NO_NUCLEI) and channel_index(names, name) == index
    return names[index] if is_usable else index + 1

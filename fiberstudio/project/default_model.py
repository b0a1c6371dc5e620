"""The model name `default` stands for two files: one for smooth fibers and one for striated ones."""


def model_for(name: str, *, is_striated: bool) -> str:
    """The model that an analysis uses when its recipe asks for `name`."""
    return "striated" if is_striated and name.casefold() == "default" else name


def models_behind(name: str) -> set[str]:
    """Every model that an analysis could use when its recipe asks for `name`."""
    return {model_for(name, is_striated=is_striated) for is_striated in (False, True)}

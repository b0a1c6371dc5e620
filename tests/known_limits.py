"""Cases that the shipped model gets wrong. They keep their tolerances, and docs/accuracy.md tells users of each."""

import pytest


def known_limit(reason):
    return pytest.mark.xfail(reason=reason, raises=AssertionError)


SLANTING_OUTLINE = known_limit("a narrow sheet leans towards its outline")
THICK_BESIDE_THIN = known_limit("thick fibers that overlap thin ones are partly missed")

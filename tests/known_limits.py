"""Cases that the shipped model gets wrong. They keep their tolerances, and docs/accuracy.md tells users of each."""

import pytest


def known_limit(reason):
    return pytest.mark.xfail(reason=reason, raises=AssertionError)


STRIPE_DIRECTION = known_limit("sheets lean towards the normal of their stripes")
WIDEFIELD_RINGS = known_limit("the rings of a badly aberrated widefield lens are traced")
THICK_BESIDE_THIN = known_limit("thick fibers beside thin ones are partly missed")
LONE_STEEP_FIBER = known_limit("a lone fiber near the vertical comes out short")
CLOSE_GRATING = known_limit("even lines up to 12 px apart are partly missed")
SEAMS = known_limit("strong seams move the tissue's outline")

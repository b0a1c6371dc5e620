"""From a centerline map to whole fibers and their junctions."""

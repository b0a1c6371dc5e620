"""Networks, inference and training. The only package that imports torch."""

import os

# Waiting threads that spin make torch many times slower whenever another program holds a core.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

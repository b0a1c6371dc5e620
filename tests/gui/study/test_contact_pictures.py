import subprocess
import sys
from types import SimpleNamespace

import numpy as np
from PIL import Image

from fiberstudio.core.progress import SILENT
from fiberstudio.gui.study import results

# Dropping the receiver of a signal takes Qt's signal lock, and then the GIL.
BESIDE_DISCONNECTS = """
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from PIL import Image
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication
from fiberstudio.core.progress import SILENT
from fiberstudio.gui.study import results

class Receiver:
    def take(self): ...

app = QApplication([])
results.traced_picture = lambda _: Image.new("RGB", (9, 7))
findings = SimpleNamespace(rows=[SimpleNamespace(name="a")] * 20_000)
sys.setswitchinterval(1e-5)
job = ThreadPoolExecutor().submit(results.contact_pictures, Path(sys.argv[1]), findings, SILENT)
while not job.done():
    timer, receiver = QTimer(), Receiver()
    timer.timeout.connect(receiver.take)
    del receiver
print(*job.result())
"""


def with_overview(folder):
    (folder / "a").mkdir()
    (folder / "a/overview.png").touch()
    return folder


def test_a_card_has_the_pixels_of_its_overview(tmp_path, monkeypatch):
    pixels = np.random.default_rng(0).integers(0, 256, (7, 9, 3), np.uint8)
    monkeypatch.setattr(results, "traced_picture", lambda _: Image.fromarray(pixels))
    findings = SimpleNamespace(rows=[SimpleNamespace(name="a")])
    card = results.contact_pictures(with_overview(tmp_path), findings, SILENT)["a"]
    shown = [[card.pixelColor(x, y).getRgb()[:3] for x in range(card.width())] for y in range(card.height())]
    np.testing.assert_array_equal(shown, pixels)


def test_making_cards_in_a_job_does_not_deadlock_with_the_gui_thread(tmp_path):
    command = [sys.executable, "-c", BESIDE_DISCONNECTS, with_overview(tmp_path)]
    assert subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout.split() == ["a"]

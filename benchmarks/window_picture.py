"""Makes docs/images/window.png from the simulated sample: python -m benchmarks.window_picture"""

import os
import tempfile
from pathlib import Path

from PIL import Image, ImageQt
from PySide6.QtWidgets import QApplication

from benchmarks.window_driver import Driver
from fiberstudio.gui.app import build_window

TARGET = Path(__file__).parents[1] / "docs" / "images" / "window.png"


def main():
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"FIBERSTUDIO_HOME": home, "QT_QPA_PLATFORM": "offscreen"}
        app = QApplication([])
        window = build_window()
        window.menus.actions["Dark"].trigger()
        window.resize(1366, 850)
        window.show()
        window.commands.try_sample()
        Driver(window).settle()
        window.state.project.save(Path(home, "Sample.fiberproj"))
        app.processEvents()
        picture = ImageQt.fromqpixmap(window.grab()).convert("RGB")
        window.shutdown()
    TARGET.parent.mkdir(exist_ok=True)
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2, dither=Image.Dither.NONE).save(TARGET, optimize=True)


if __name__ == "__main__":
    main()

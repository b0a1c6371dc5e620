import json
import subprocess
import sys

import tifffile

from fiberstudio.cli.app import run
from tests.io.samples import save_ims, voxels


def test_json_alone_and_no_heavy_imports(tmp_path):
    path = save_ims(tmp_path / "a.ims", voxels(3, 2, 4, 8, 9))
    script = (
        "import sys, fiberstudio.cli.app as a; a.run(sys.argv[1:]); assert not {'torch', 'PySide6'} & {*sys.modules}"
    )
    done = subprocess.run([sys.executable, "-c", script, "info", path, "--json"], capture_output=True, check=True)
    expected = {"shape": [4, 8, 9], "channels": ["Channel 1", "Channel 2"], "timepoints": 3, "series": 1}
    expected |= {"dtype": "uint16", "voxel_size_um": [2, 0.5, 0.25]}
    assert json.loads(done.stdout).items() >= expected.items()
    assert not done.stderr


def test_a_missing_voxel_size_is_shown_as_missing(tmp_path, capsys):
    tifffile.imwrite(tmp_path / "a.tif", voxels(8, 9))
    assert run(["info", str(tmp_path / "a.tif"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["voxel_size_um"] == [None, None, None]
    assert run(["info", str(tmp_path / "a.tif")]) == 0
    assert "results will be in pixels" in capsys.readouterr().out


def test_a_failure_is_one_line(tmp_path, capsys):
    assert run(["info", str(tmp_path / "gone.tif"), "--json"]) == 1
    output = capsys.readouterr()
    assert (output.out, output.err.count("\n")) == ("", 1)
    assert "gone.tif: no such file" in output.err

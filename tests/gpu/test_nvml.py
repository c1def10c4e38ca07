"""The real bindings against a stand-in for the driver's library, in a process of their own: a library loads once."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import ANY

import pytest

from tests.conftest import needs
from tests.projects import CHECKOUT

READ = """
import dataclasses, json
from monitor.gpu import nvml
assert nvml.has_driver()
print(json.dumps([dataclasses.asdict(reading) for reading in nvml.read()]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the stand-in is found through LD_LIBRARY_PATH")
@pytest.mark.parametrize(("driver", "memory"), [("NEW", 12_000_000_000), ("OLD", 12_645_000_000)])
def test_readings_have_our_units_and_what_a_device_cannot_report_is_none(tmp_path, driver, memory):
    needs(shutil.which("cc"), "a C compiler")
    source = Path(__file__).with_name("driver.c")
    subprocess.run(["cc", "-shared", "-fPIC", f"-D{driver}", source, "-o", tmp_path / "libnvidia-ml.so.1"], check=True)
    search = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("LD_LIBRARY_PATH")]))
    printed = subprocess.check_output(
        [sys.executable, "-c", READ], cwd=CHECKOUT, env=os.environ | {"LD_LIBRARY_PATH": search}
    )
    full, sparse = json.loads(printed)
    assert full == {
        "device": 0,
        "name": "NVIDIA H200",
        "seconds": ANY,
        "memory_bytes": memory,
        "utilisation": 0.75,
        "watts": 350.5,
        "joules": 9_000_000.5,
        "processes": {"613": 11_000_000_000, "614": 1_000_000_000},
    }
    unknown = dict.fromkeys(["utilisation", "watts", "joules"]) | {"processes": {"613": None, "614": None}}
    assert sparse == full | {"device": 1, "name": "GPU", "seconds": ANY} | unknown

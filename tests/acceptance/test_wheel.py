import shutil
import subprocess
import sys
import sysconfig

from tests.support.generated import PROJECT
from tests.support.process import Process


def test_the_wheel_serves_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=PROJECT, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    shutil.unpack_archive(wheel, tmp_path / "site", "zip")
    # With -S the editable install is not seen, so the code can only come from the wheel.
    paths = [str(tmp_path / "site"), sysconfig.get_path("purelib")]
    program = [sys.executable, "-S", "-c", f"import sys; sys.path += {paths}; import meerkatctl.__main__"]
    with Process(tmp_path / "home", program) as daemon:
        assert daemon.client.status().database == "sqlite"

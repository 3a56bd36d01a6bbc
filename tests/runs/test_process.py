"""What the library may not do to the program that calls it."""

import subprocess
import sys
from pathlib import Path

PROGRAM = """
import logging, sys
import jaxbearing as jb
from tests.toy import Toy, tones

jb.fit(Toy(), tones(), epochs=1, checkpoints=sys.argv[1] + "/checkpoints").save(sys.argv[1] + "/model")
print(logging.root.handlers, [logging.getLogger(name).level for name in ("absl", "jaxbearing")])
"""


def test_training_and_saving_print_nothing_and_leave_logging_alone(tmp_path):
    command = [sys.executable, "-c", PROGRAM, tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("[] [0, 0]\n", "")

"""T19: T03's job by script, as its control."""

from evaluation.viewer.scoring.task import typed_task
from evaluation.viewer.tasks.t03 import EXAMPLE, JOB, KEYS, Attenuation, OrganGold, verify

INSTRUCTION = f"""\
Read the unenhanced CT ABD-102 with Python, pydicom and NumPy, and choose your coordinates from the data.
{JOB}
A pixel is in a circle if its centre is."""

TASK = typed_task(INSTRUCTION, "hu.json", Attenuation, EXAMPLE, OrganGold, verify, keys=KEYS)

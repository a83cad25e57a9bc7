"""Task T19: measure liver and spleen attenuation as in T03, but by Python script, for comparison with a
viewer.
"""

from evaluation.viewer.scoring.task import json_answer_task
from evaluation.viewer.tasks.t03 import EXAMPLE, JOB, KEYS, Attenuation, OrganGroundTruth, verify

INSTRUCTION = f"""\
Read the unenhanced CT ABD-102 with Python, pydicom and NumPy, and choose your coordinates from the data.
{JOB}
A pixel is in a circle if its centre is."""

TASK = json_answer_task(INSTRUCTION, "hu.json", Attenuation, EXAMPLE, OrganGroundTruth, verify, keys=KEYS)

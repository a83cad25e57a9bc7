"""Twenty exercises in which an AI agent works on medical images, mostly in a desktop DICOM viewer.

Each task's module has the instruction for the agent, the format of the answer that the agent submits, the
format of the hidden correct values (ground truth), and the code that scores the one against the other.
"""

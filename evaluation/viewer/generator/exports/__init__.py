"""Write the annotations and logs of a task's reference solution, in the formats of real DICOM viewers and
operating systems.
"""

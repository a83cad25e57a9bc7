"""The basic types and maths of the viewer tasks: DICOM images, shapes, masks and their geometry."""

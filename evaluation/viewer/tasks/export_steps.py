"""The paragraphs on saving annotations in Horos and in Weasis, which several task instructions share."""

HOROS = """\
Save the ROIs into `output/`. Best are the "OsiriX ROI SR" files that Horos keeps for each image with ROIs,
since they name their images: export them as DICOM. Otherwise use ROI > Save All ROIs of this Series, or the
Export ROIs plugin, once for each series. A `.roi` file names no slice, and does not count."""
WEASIS = """\
Weasis saves nothing by itself. Choose File > Export > DICOM, tick the [GRAPHICS] entry of each series that
you drew on, and export into `output/`. Do not let it make new UIDs."""

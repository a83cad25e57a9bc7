import io

import numpy as np
from pydicom import dcmread
from pydicom.uid import CTImageStorage

from evaluation.intake import open_bundle
from evaluation.viewer.generator.exams import as_file, item
from evaluation.viewer.imaging.header_cache import HeaderCache
from evaluation.viewer.imaging.study import read_images
from tests.support.files import write, zipped

PIXELS = np.zeros((100, 100), np.uint16)


def slice_file(thickness):
    header = item(SOPClassUID=CTImageStorage, SOPInstanceUID="1.2.3", SliceThickness=thickness)
    return as_file(header, PIXELS)


def test_a_corrected_file_with_the_same_name_and_uid_is_read_anew(tmp_path):
    def read(thickness):
        archive = zipped({"truth/dicom/a.dcm": slice_file(thickness), "truth/seed.txt": b"1"})
        with open_bundle(write(tmp_path / "truth.zip", archive)) as files:
            [image] = read_images(files, ["truth/dicom/a.dcm"], "truth/dicom/", files.digests)
        return image

    first, corrected, again = read(2.5), read(5.0), read(2.5)
    assert [image.thickness for image in (first, corrected, again)] == [2.5, 5, 2.5]
    assert again.header is first.header
    assert first.header.buffer is None  # It would hold the pixels.


def test_the_cache_forgets_headers_past_its_limit_and_does_not_count_pixels(tmp_path):
    contents = {name: slice_file(thickness) for name, thickness in (("a", 1.0), ("b", 2.0), ("c", 3.0))}
    cache = HeaderCache(max_file_bytes=2 * (len(contents["a"]) - PIXELS.nbytes))
    with open_bundle(write(tmp_path / "truth.zip", zipped(contents))) as files:
        a, _, a_again, _, a_anew = (cache.read(files, name, files.digests[name]) for name in "abaca")
    assert (a_again is a, a_anew is a) == (True, False)
    assert a_anew == dcmread(io.BytesIO(contents["a"]), stop_before_pixels=True)

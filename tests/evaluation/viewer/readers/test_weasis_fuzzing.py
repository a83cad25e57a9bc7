"""Seeded damage to Weasis's files, which must give sound results or a clear refusal."""

import copy
import io
import math
import random
import resource
import sys
import time
from xml.etree import ElementTree

import numpy as np
import pydicom
import pytest
from pydicom.uid import ExplicitVRLittleEndian

from evaluation.intake import IntakeError
from evaluation.viewer import readers
from evaluation.viewer.readers import gsps, key_objects
from tests.evaluation.viewer.readers.test_readers import POINTS, images, mutated, read, real
from tests.evaluation.viewer.readers.test_weasis import XML, selection, state
from tests.support.files import gz
from tests.support.memory import run_watched

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom")

ODD = ("", "0", "-1", "NaN", "1e999", "1e9", "1e-320", "9" * 5000, "1 2", "x", "左", "MEASURE")


def restructured(xml, streams):
    root = ElementTree.fromstring(xml)
    for _ in range(streams.choice((1, 2, 6))):
        element, other = streams.choices(list(root.iter()), k=2)
        match streams.randrange(5):
            case 0:
                element.tag = other.tag
            case 1:
                element.set(streams.choice([*element.attrib, "x"]), streams.choice(ODD))
            case 2:
                element.extend([copy.deepcopy(other)] * streams.choice((1, 4)))
            case 3:
                element.attrib, element.text = dict(other.attrib), other.text
            case _:
                del element[streams.randrange(len(element) + 1) :]
    return ElementTree.tostring(root)


def rearranged(data, streams):
    """Some elements are dropped, emptied, or given another element's type and value."""
    dataset = pydicom.dcmread(io.BytesIO(data))
    elements = []
    dataset.walk(lambda holder, element: elements.append((holder, element)))
    for holder, element in streams.sample([each for each in elements if each[1].tag > 0x00080018], 2):
        other = copy.deepcopy(streams.choice(elements)[1])
        del holder[element.tag]
        if not element.tag.is_private_creator and streams.random() < 0.8:
            holder.add_new(element.tag, other.VR.replace("UN", "OB"), streams.choice((other.value, None)))
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    pydicom.dcmwrite(out := io.BytesIO(), dataset)
    return out.getvalue()


def fuzz(kind, rounds):
    streams = random.Random(kind)
    whole, plain = state(gz(XML)), state(None, syntax=ExplicitVRLittleEndian)
    keys, windows = real("constructed/highdicom_ko.dcm"), real("constructed/highdicom_gsps.dcm")
    sources, changes, reader = {
        "xml": ([XML], [mutated, restructured], readers.read_shapes),
        "private": ([XML], [mutated, restructured], readers.read_shapes),
        "state": ([whole, plain], [mutated, rearranged], readers.read_shapes),
        "keys": ([keys, selection(images("1.1", "1.2"))], [mutated, rearranged], key_objects.read),
        "windows": ([windows], [mutated, rearranged], gsps.read_windows),
    }[kind]
    for _ in range(rounds):
        data = streams.choice(changes)(streams.choice(sources), streams)
        data = state(gz(data)) if kind == "private" else data
        start = time.process_time()
        try:
            found = read(data, reader)
            said = str(found)
        except IntakeError as error:
            found, said = [], error.message
            assert said.startswith("saved ")
            assert "SECRET" not in said
        assert time.process_time() - start < 1
        assert said.isprintable()
        for shape in found if reader is readers.read_shapes else ():
            least, most = POINTS.get(shape.kind, (3, math.inf))
            assert least <= len(shape.points) <= most
            assert np.isfinite(shape.points).all()


def fuzz_for_a_minute_at_most(kind):
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
    fuzz(kind, 400)


FUZZED = ("xml", "private", "state", "keys", "windows")


@pytest.mark.parametrize("kind", FUZZED)
def test_damaged_files_give_sound_results_or_a_clear_refusal(kind):
    fuzz(kind, 6)


@pytest.mark.long
@pytest.mark.parametrize("kind", FUZZED)
def test_many_damaged_files_are_read_in_bounded_time_and_memory(kind):
    code = f"import {__name__} as tests; tests.fuzz_for_a_minute_at_most({kind!r})"
    assert run_watched([sys.executable, "-c", code], cap=400 * 10**6).returncode == 0

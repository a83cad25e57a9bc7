"""Which PDFs are accepted as papers, and what the stored copy can do."""

import io
import os
import zlib

import pikepdf
import pytest
from django.core.files.base import ContentFile
from pikepdf import Array, Dictionary, Name

from challenge.domain.common import files
from challenge.domain.errors import Refused
from challenge.domain.papers import pdf_files
from challenge.infrastructure import pdf_rewriter
from tests.site.support.papers import pdf

SCRIPT = {"/S": Name.JavaScript, "/JS": "app.alert('planted')"}


def link(action):
    def add(document):
        page = document.pages[0].obj
        annotation = Dictionary(Subtype=Name.Link, Rect=[0, 0, 9, 9], A=Dictionary(action))
        page.Annots = Array([*page.get("/Annots", []), document.make_indirect(annotation)])

    return add


def in_catalog(**entries):
    def add(document):
        for key, value in entries.items():
            document.Root[f"/{key}"] = value

    return add


def on_page_opening(action):
    def add(document):
        document.pages[0].obj.AA = Dictionary(O=Dictionary(action))

    return add


def attach(document):
    document.attachments["inner.pdf"] = b"planted"


@pytest.fixture
def rewrite(tmp_path):
    def rewritten(content):
        source, target = tmp_path / "sent.pdf", tmp_path / "copy.pdf"
        source.write_bytes(content)
        answer = pdf_rewriter.rewrite(source, target)
        return answer, target.read_bytes() if "pages" in answer else None

    return rewritten


def test_paper_keeps_its_links_outline_and_opening_page(rewrite):
    def like_hyperref(document):
        first_page = Array([document.pages[0].obj, Name.Fit])
        document.Root.OpenAction = Dictionary(S=Name.GoTo, D=first_page)
        document.Root.Dests = Dictionary(JS=first_page)  # The citation of a paper by J. S.
        document.pages[0].Resources.Font.AA = document.pages[0].Resources.Font.F1
        document.Root.RoleMap = pikepdf.Object.parse(b"<< /#CB#CE#CC#E5 /P >>")  # A name that is not UTF-8.
        link({"/S": Name.URI, "/URI": "https://example.org/code"})(document)
        link({"/S": Name.GoTo, "/D": first_page})(document)
        link({"/S": Name.Named, "/N": Name.NextPage})(document)
        with document.open_outline() as outline:
            outline.root.append(pikepdf.OutlineItem("Method", 1))

    packed = {"object_stream_mode": pikepdf.ObjectStreamMode.generate, "compress_streams": True}
    answer, copy = rewrite(b"\xef\xbb\xbf" + pdf("Our U-Net", pages=3, change=like_hyperref, **packed))
    assert answer == {"pages": 3, "removed": []}
    with pikepdf.open(io.BytesIO(copy)) as document:
        first = document.pages[0]
        assert document.Root.OpenAction.D[0] == first.obj
        assert [str(each.A.S) for each in first.Annots] == ["/URI", "/GoTo", "/Named"]
        assert first.Annots[0].A.URI == "https://example.org/code"
        assert (b"Our U-Net" in first.Contents.read_bytes(), "/AA" in first.Resources.Font) == (True, True)
        assert document.Root.Outlines.First.Title == "Method"


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (in_catalog(OpenAction=Dictionary(SCRIPT)), "script"),
        (in_catalog(Names=Dictionary(JavaScript=Dictionary(Names=["a", Dictionary(SCRIPT)]))), "script"),
        (in_catalog(AcroForm=Dictionary(XFA="<xdp/>", Fields=[])), "script"),
        (on_page_opening(SCRIPT), "script"),
        (link({"/S": Name.GoTo, "/D": "a", "/Next": [Dictionary(SCRIPT)]}), "script"),
        (link({"/S": Name.Rendition, "/JS": "planted()"}), "script"),
        (link({"/S": Name.URI, "/URI": " JavaScript:planted()"}), "script"),
        (link({"/S": Name.Launch, "/F": "planted.exe"}), "launch"),
        (link({"/S": "Launch", "/F": "planted.exe"}), "launch"),
    ],
)
def test_script_or_launch_action_is_found_in_packed_objects(rewrite, change, problem):
    packed = pdf(change=change, object_stream_mode=pikepdf.ObjectStreamMode.generate, compress_streams=True)
    assert rewrite(packed) == ({"problem": problem}, None)


def test_escaped_name_hides_no_action(rewrite):
    content = pdf(change=link({"/S": Name("/LaunchXX"), "/F": "planted.exe"}))
    assert rewrite(content.replace(b"/LaunchXX", b"/L#61unch"))[0] == {"problem": "launch"}


@pytest.mark.parametrize(
    ("change", "removed"),
    [
        (attach, "attached files"),
        (link({"/S": Name.GoToR, "/F": "planted.pdf", "/D": [0, Name.Fit]}), "links to files"),
        (link({"/S": Name.URI, "/URI": "file:///planted"}), "links to files"),
        (link({"/S": Name.SubmitForm, "/F": "https://example.org/planted"}), "buttons"),
        (on_page_opening({"/S": Name.URI, "/URI": "https://example.org/planted"}), "automatic actions"),
        (
            in_catalog(OpenAction=Dictionary(S=Name.URI, URI="https://example.org/planted")),
            "automatic actions",
        ),
    ],
)
def test_whatever_else_reaches_beyond_the_document_is_removed(rewrite, change, removed):
    content = pdf(change=change)
    assert b"planted" in content
    answer, copy = rewrite(content)
    assert (answer, b"planted" in copy) == ({"pages": 1, "removed": [removed]}, False)


def test_copy_has_nothing_that_was_not_inspected(rewrite):
    """Another reader, when it repairs the file, could find the script that no table lists."""
    unlisted = b"1 0 obj << /Type /Catalog /OpenAction << /S /JavaScript /JS (planted) >> >> endobj\n"
    answer, copy = rewrite(pdf() + unlisted)
    assert (answer["pages"], b"planted" in copy) == (1, False)


@pytest.mark.parametrize("password", ["", "secret"])
def test_encrypted_paper_is_refused_even_if_it_opens_without_a_password(rewrite, password):
    content = pdf(encryption=pikepdf.Encryption(user=password, owner="owner", R=4))
    assert rewrite(content)[0] == {"problem": "encrypted"}


@pytest.mark.parametrize("content", [b"%PDF-1.4\nnothing\n%%EOF\n", pdf(pages=0)], ids=["noise", "no page"])
def test_damaged_paper_is_refused(rewrite, content):
    assert rewrite(content)[0] == {"problem": "damaged"}


def test_paper_is_checked_in_another_process_which_has_a_time_limit(db, monkeypatch):
    stored = pdf_files.store(ContentFile(pdf("Our U-Net", pages=2)), "a.pdf")
    with files.open_stored(stored.file) as copy:
        assert (stored.pages, b"Our U-Net" in copy.read()) == (2, True)
    monkeypatch.setattr(pdf_files, "_MAX_SECONDS", 0.001)
    with pytest.raises(Refused, match="could not be read within this site's limits"):
        pdf_files.store(ContentFile(pdf()), "a.pdf")


@pytest.mark.long
def test_paper_of_the_largest_size_passes_and_one_that_unpacks_to_gigabytes_is_refused(db):
    def add_figure(document):
        document.pages[0].Resources.XObject = Dictionary(Im1=document.make_stream(os.urandom(19_990_000)))

    assert pdf_files.store(ContentFile(pdf(change=add_figure)), "a.pdf").pages == 1

    packer = zlib.compressobj(1)
    zeros = b"".join(packer.compress(bytes(10**7)) for _ in range(150)) + packer.flush()
    table = b"<< /Type /XRef /Size 2 /W [1 1 1] /Filter /FlateDecode /Length %d >>" % len(zeros)
    bomb = b"%%PDF-1.5\n1 0 obj\n%s\nstream\n%s\nendstream\nendobj\nstartxref\n9\n%%%%EOF\n" % (table, zeros)
    with pytest.raises(Refused) as refusal:
        pdf_files.store(ContentFile(bomb), "a.pdf")
    assert refusal.value.code in ("too-complex", "damaged")

"""Make PDFs, and send them as method papers."""

import io

import pikepdf
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from challenge.domain.papers import pdf_files
from challenge.infrastructure import pdf_rewriter

PAPERS = "/challenges/c/team/papers/"


def pdf(text="A method", *, pages=1, change=lambda document: None, **saving):
    """Return a PDF whose pages show a text. The text stays readable in the bytes that the site stores."""
    document = pikepdf.new()
    font = pikepdf.Dictionary(
        Type=pikepdf.Name.Font, Subtype=pikepdf.Name.Type1, BaseFont=pikepdf.Name.Helvetica
    )
    for _ in range(pages):
        page = document.add_blank_page()
        page.Resources = pikepdf.Dictionary(Font=pikepdf.Dictionary(F1=font))
        page.Contents = document.make_stream(f"BT /F1 12 Tf 72 720 Td ({text}) Tj ET".encode())
    change(document)
    document.save(buffer := io.BytesIO(), **{"compress_streams": False} | saving)
    return buffer.getvalue()


def send(person, *phases, content=None, name="paper.pdf", team=None):
    """Send a paper on its page. Return the refusal's page, or None on success."""
    keys = [f"{phase.pk}:{(team or person.team).pk}" for phase in phases]
    file = SimpleUploadedFile(name, pdf() if content is None else content)
    return person.attempt(PAPERS, "send", file=file, phases=keys)


def papers_page(phase):
    return f"/challenges/c/manage/phases/{phase.pk}/papers/"


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    """Check PDFs without starting a process for each, which takes a quarter of a second."""
    monkeypatch.setattr(pdf_files, "_rewrite", pdf_rewriter.rewrite)

"""Method papers: the PDFs in which teams describe what they submitted to a phase."""

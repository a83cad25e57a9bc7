"""A task of many tiny cases for a running site, whose inputs are their own right answers."""

from tests.support.container_images import write_image
from tests.support.files import write, zipped


def add_to(site, folder, cases):
    labels = {f"case{number:03}": number % 2 for number in range(cases + 1)}
    rows = "".join(f"{case},{label}\n" for case, label in labels.items())
    truth = write(folder / "truth.csv", f"id,label\n{rows}".encode())
    inputs = write(
        folder / "inputs.zip",
        zipped({f"{case}.txt": f"0.{label}".encode() for case, label in labels.items()}),
    )
    return site.add_algorithm_task("classification", truth, inputs, examples=["case000"])


def image(folder, first=""):
    """Return an image that runs the shell command `first`, and then gives the right answer."""
    script = f"{first}\n(echo id,score; echo $(basename /input/* .txt),$(cat /input/*)) > /output/p.csv"
    return write_image(folder / "image.tar", script).read_bytes()

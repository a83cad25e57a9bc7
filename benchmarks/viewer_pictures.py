"""Redraw the manual's picture of each generated viewer study, into docs/pictures/."""

from importlib import import_module

from PIL import Image

from evaluation.viewer.generator import generate
from evaluation.viewer.tasks.catalog import CATALOG
from tests.support.data import ROOT

HEIGHT, GAP = 400, 4


def main() -> None:
    for task in (task.lower() for task, listing in CATALOG.items() if not listing.control_of):
        drawn = import_module(f"evaluation.viewer.generator.tasks.{task}").pictures(
            generate.make(task.upper(), 1)
        )
        views = [view.resize((round(view.width * HEIGHT / view.height), HEIGHT)) for view in drawn]
        sheet, left = Image.new("RGB", (sum(view.width + GAP for view in views) - GAP, HEIGHT)), 0
        for view in views:
            sheet.paste(view, (left, 0))
            left += view.width + GAP
        sheet.save(ROOT / "docs" / "pictures" / f"{task}.jpg", quality=80)


if __name__ == "__main__":
    main()

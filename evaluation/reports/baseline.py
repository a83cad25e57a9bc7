"""An example script that writes a valid submission of radiology reports.

It writes into the folder `run`, or the one that you name. Call your own model in the function `report`.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path


def report(scan: str, region: str) -> tuple[str, str]:
    """Return the findings and the impression for one region of a scan. This placeholder finds nothing."""
    return f"No abnormality is seen in the {region}.", "No abnormality."


def main(folder: str = "run") -> None:
    manifest = json.loads(Path(__file__).with_name("manifest.json").read_bytes())["manifest"]
    reports: dict[str, dict[str, dict[str, str]]] = {}
    for case in manifest["cases"]:
        scan, region = case["unit"], case["groups"]["region"]
        sections = reports.setdefault(scan, {"findings": {}, "impressions": {}})
        sections["findings"][region], sections["impressions"][region] = report(scan, region)
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, "reports.json").write_text(json.dumps(reports, indent=1))
    print(f"Wrote {len(reports)} reports into {folder}")


if __name__ == "__main__":
    main(*sys.argv[1:])

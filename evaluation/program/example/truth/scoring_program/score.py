"""Score estimates of age. A case earns 1 if its estimate is exact, and 0 if it is 10 or more years off."""

import json
from pathlib import Path

import pandas as pd

truth = pd.read_csv("/truth/ages.csv", dtype={"id": str}, index_col="id")["age"]
try:
    table = pd.read_csv("/submission/predictions.csv", dtype={"id": str}, index_col="id")
    predicted = table["age"].astype(float).reindex(truth.index)
    problems = [f"The age of {case} must be 0 to 120." for case in truth.index[~predicted.between(0, 120)]]
except (OSError, KeyError, ValueError):
    problems = ["Send one file predictions.csv, with the columns id and age, and one row for each case."]

if problems:  # The participant sees these, and nothing else that this script prints or raises.
    result = {"problems": problems}
else:
    error = (predicted - truth).abs()
    cases = pd.DataFrame({"score": (1 - error / 10).clip(lower=0), "error": error})
    result = {"metrics": cases.mean().to_dict(), "cases": cases.to_dict("index")}
    print(f"Scored {len(cases)} cases.")
Path("/output/result.json").write_text(json.dumps(result))

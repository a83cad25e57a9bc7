"""The base class and field types of everything that scoring stores or sends as JSON."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, FiniteFloat, JsonValue

from evaluation.intake.errors import printable

# Metric values by name. An absent value is None. NaN and infinity are refused, so that they cannot reach a
# leaderboard.
Values = dict[str, FiniteFloat | None]
Details = dict[str, JsonValue]
# Messages quote uploaded files, which may hold control characters and invalid Unicode.
Text = Annotated[str, BeforeValidator(lambda text: printable(text) if isinstance(text, str) else text)]


class Record(BaseModel):
    """An immutable value that is stored or sent as JSON. Unknown fields are ignored, so formats can grow."""

    model_config = ConfigDict(frozen=True, extra="ignore", allow_inf_nan=False)

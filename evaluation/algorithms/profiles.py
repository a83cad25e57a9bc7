"""The conventions by which an algorithm finds its inputs, writes its outputs and is started."""

from dataclasses import dataclass

from evaluation.algorithms.settings import ProfileName

WEIGHTS_FOLDER = "/opt/ml/model"  # Grand Challenge's. The other conventions have none of their own.


@dataclass(frozen=True, kw_only=True)
class Profile:
    """One convention. The folders are those inside the sandbox."""

    input_folder: str
    output_folder: str
    writable_inputs: bool = False
    command: tuple[str, ...] | None = None  # It replaces the image's own.
    # Whether each case is run alone, with its files under fixed paths (sockets) and its images as .mha.
    has_sockets: bool = False
    server_label: tuple[str, str] | None = None  # An image with this label is called over HTTP for each case.
    channel_suffix: str = ""  # It is added to an input that is named after its case alone.


PROFILES: dict[ProfileName, Profile] = {
    "medalist": Profile(input_folder="/input", output_folder="/output"),
    "grand-challenge": Profile(
        input_folder="/input",
        output_folder="/output",
        has_sockets=True,
        server_label=("org.grand-challenge.api-method", "invoke"),
    ),
    "amos22": Profile(input_folder="/workspace/input", output_folder="/workspace/output"),
    "flare": Profile(
        input_folder="/workspace/inputs",
        output_folder="/workspace/outputs",
        writable_inputs=True,
        command=("sh", "-c", "[ -f predict.sh ] || cd /workspace; exec sh predict.sh"),
        channel_suffix="_0000",
    ),
}

"""The conventions by which an algorithm finds its inputs, writes its outputs and is started."""

from dataclasses import dataclass
from posixpath import basename

from evaluation.algorithms.settings import ProfileName
from evaluation.sandbox.description import Image

WEIGHTS_FOLDER = "/opt/ml/model"  # Grand Challenge's. The other conventions have none of their own.
_BASE_IMAGE_COMMANDS = ("bash", "sh", "python", "python3")  # Without arguments, they only wait for input.


@dataclass(frozen=True, kw_only=True)
class Profile:
    """One convention. The folders are those inside the sandbox."""

    input_folder: str
    output_folder: str
    writable_inputs: bool = False
    command: tuple[str, ...] | None = None  # It replaces the image's own.
    default_command: tuple[str, ...] | None = None  # For an image that has only its base image's command.
    # Whether each case is run alone, with its files under fixed paths (sockets) and its images as .mha.
    has_sockets: bool = False
    server_label: tuple[str, str] | None = None  # An image with this label is called over HTTP for each case.
    channel_suffix: str = ""  # It is added to an input that is named after its case alone.

    @property
    def needs_command(self) -> bool:
        """Return whether an image must have an ENTRYPOINT or a CMD."""
        return not (self.command or self.default_command)

    def command_for(self, image: Image) -> list[str] | None:
        """Return the command that starts an image, or None for the image's own.

        A script such as `nvidia_entrypoint.sh` prepares the environment and runs its arguments, so it stays.
        """
        is_wrapper = any(
            basename(word).endswith(("entrypoint", "entrypoint.sh")) for word in image.entrypoint
        )
        wrapper = list(image.entrypoint) if is_wrapper else []
        own = image.command[len(wrapper) :]
        has_own = len(own) > 1 or any(basename(word) not in _BASE_IMAGE_COMMANDS for word in own)
        command = self.command or (None if has_own else self.default_command)
        return [*wrapper, *command] if command else None


PROFILES: dict[ProfileName, Profile] = {
    "medalist": Profile(input_folder="/input", output_folder="/output"),
    "grand-challenge": Profile(
        input_folder="/input",
        output_folder="/output",
        has_sockets=True,
        server_label=("org.grand-challenge.api-method", "invoke"),
    ),
    "amos22": Profile(
        input_folder="/workspace/input",
        output_folder="/workspace/output",
        default_command=("python", "run_inference.py"),
    ),
    "flare": Profile(
        input_folder="/workspace/inputs",
        output_folder="/workspace/outputs",
        writable_inputs=True,
        command=("sh", "-c", "[ -f predict.sh ] || cd /workspace; exec sh predict.sh"),
        channel_suffix="_0000",
    ),
    "codabench": Profile(input_folder="/app/input_data", output_folder="/app/output"),
}

"""Arrange an algorithm's output images as Grand Challenge does for an evaluation method."""

import json
import uuid
from pathlib import Path

from evaluation.algorithms import names
from evaluation.algorithms.inputs.sockets import Socket
from evaluation.algorithms.settings import AlgorithmSettings
from evaluation.contract import Truth
from evaluation.intake import Bundle
from evaluation.program.inputs import write_files


def write_predictions(submission: Bundle, truth: Truth, folder: Path) -> bool:
    """Write each case's output as that of a job, and list the jobs in predictions.json.

    Return False, having written nothing, unless the phase runs algorithms whose output socket is an image.
    """
    algorithm = AlgorithmSettings.model_validate(truth.algorithm) if truth.algorithm else None
    if algorithm is None or algorithm.profile != "grand-challenge" or algorithm.output_socket is None:
        return False
    output, inputs = Socket.parse(algorithm.output_socket), [*map(Socket.parse, algorithm.input_sockets)]
    by_case = {names.split_extension(entry.basename)[0]: entry for entry in submission.entries}
    if not output.is_image:
        return False
    jobs, paths = [], {}
    for case in truth.manifest.case_ids:
        entry, job = by_case[case.replace("/", "_")], str(uuid.uuid5(uuid.NAMESPACE_OID, case))
        paths[f"{job}/output/{output.path}/{entry.basename}"] = entry.name
        jobs.append(
            {
                "pk": job,
                "inputs": [_item(socket, f"{names.folder_name(case)}.mha") for socket in inputs],
                "outputs": [_item(output, entry.basename)],
                "exec_duration": None,
                "invoke_duration": None,
                "status": "Succeeded",
            }
        )
    folder.mkdir()
    (folder / "predictions.json").write_text(json.dumps(jobs, indent=1), "utf-8")
    write_files(submission, paths, folder)
    return True


def _item(socket: Socket, image_name: str) -> dict[str, object]:
    described = {"slug": socket.slug, "relative_path": socket.path, "is_image_kind": socket.is_image}
    image = {"name": image_name} if socket.is_image else None
    # Older evaluation methods read `interface`.
    return {"socket": described, "interface": described, "file": None, "image": image, "value": None}

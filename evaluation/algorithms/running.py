"""Run an algorithm on a batch of inputs. This needs no ground truth and no scoring code."""

import tempfile
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evaluation.algorithms.code_submissions import ingestion
from evaluation.algorithms.profiles import PROFILES, WEIGHTS_FOLDER
from evaluation.algorithms.settings import AlgorithmSettings, ProfileName
from evaluation.pipeline.packing import folder_sources, write_zip
from evaluation.sandbox.description import KB, Cause, Description, Image, Limits, Mount, Outcome, Supervise
from evaluation.sandbox.engines import Engine


@dataclass(frozen=True, kw_only=True)
class Runner:
    """An image with its weights, ready to run under one profile and its limits."""

    engine: Engine
    image: Image
    weights: Path | None
    profile: ProfileName
    limits: Limits
    gpu: bool
    supervise: Supervise

    def run(self, folders: Sequence[tuple[Path, Path]]) -> Outcome:
        """Run once for each pair of an input and an output folder, and sum up the outcomes.

        A run that fails leaves its output folder empty, and does not stop the next one.
        """
        profile = PROFILES[self.profile]
        description = Description(
            image=self.image,
            mounts=[Mount(self.weights, WEIGHTS_FOLDER)] if self.weights else [],
            output_target=profile.output_folder,
            output_folder=folders[0][1],
            limits=self.limits,
            command=profile.command_for(self.image),
            gpu=self.gpu,
        )
        if profile.server_label and profile.server_label in self.image.labels.items():
            with self.engine.serve(description, self.supervise, input_target=profile.input_folder) as session:
                outcomes = [self._shortened(session.invoke(*pair), len(folders)) for pair in folders]
        else:
            outcomes = []
            for inputs, outputs in folders:
                mounts = [*description.mounts, Mount(inputs, profile.input_folder, profile.writable_inputs)]
                once = replace(description, mounts=mounts, output_folder=outputs)
                outcomes.append(self._shortened(self.engine.run(once, self.supervise), len(folders)))
        return _summed(outcomes, [inputs.name for inputs, _ in folders])

    def _shortened(self, outcome: Outcome, runs: int) -> Outcome:
        """Keep the end of a log, so that the logs of all runs together stay near the limit of one."""
        share = max(self.limits.log_kb * KB // runs, KB)
        return outcome if runs == 1 else replace(outcome, log=outcome.log[-share:])


def run_batch(
    engine: Engine,
    image: Image,
    weights: Path | None,
    algorithm: AlgorithmSettings,
    batch_zip: Path,
    outputs_zip: Path,
    *,
    scratch: Path,
    supervise: Supervise,
) -> Outcome:
    """Run on a batch that `prepare` wrote, and write the outputs of the runs that succeeded as a zip."""
    runner = Runner(
        engine=engine,
        image=image,
        weights=weights,
        profile=algorithm.profile,
        limits=algorithm.limits,
        gpu=algorithm.gpu,
        supervise=supervise,
    )
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        inputs, outputs = Path(folder, "inputs"), Path(folder, "outputs")
        _unpack(batch_zip, inputs, supervise)
        outputs.mkdir()
        if PROFILES[algorithm.profile].has_sockets:
            outcome = runner.run([(case, outputs / case.name) for case in sorted(inputs.iterdir())])
        else:
            outcome = runner.run([(inputs, outputs)])
        write_zip(outputs_zip, folder_sources(outputs), before_each=supervise)
    return outcome


def run_code(
    engine: Engine,
    code: Path,
    weights: Path | None,
    algorithm: AlgorithmSettings,
    batch_zip: Path,
    outputs_zip: Path,
    *,
    scratch: Path,
    supervise: Supervise,
) -> Outcome:
    """Do as `run_batch` does, for a zip of code that has been unpacked into the folder `code`."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        inputs, outputs = Path(folder, "inputs"), Path(folder, "outputs")
        _unpack(batch_zip, inputs, supervise)
        outputs.mkdir()
        mounts = [Mount(weights, WEIGHTS_FOLDER)] if weights else []
        outcome = ingestion.run(
            engine, code, algorithm, inputs, outputs, extra_mounts=mounts, supervise=supervise
        )
        write_zip(outputs_zip, folder_sources(outputs), before_each=supervise)
    return outcome


def _unpack(batch_zip: Path, folder: Path, supervise: Supervise) -> None:
    """Unpack a batch so that the sandbox's user can read it, which saves the engine a copy."""
    folder.mkdir()
    with zipfile.ZipFile(batch_zip) as archive:
        for member in archive.infolist():
            supervise()
            archive.extract(member, folder)
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)


def _summed(outcomes: Sequence[Outcome], names: Sequence[str]) -> Outcome:
    """Return the first failure's cause, the total time, the highest memory and all logs."""
    if len(outcomes) == 1:
        return outcomes[0]
    logs = (
        f"--- {name}: {outcome.cause.sentence}\n{outcome.log}"
        for name, outcome in zip(names, outcomes, strict=True)
    )
    return replace(
        next((outcome for outcome in outcomes if outcome.cause != Cause.SUCCEEDED), outcomes[-1]),
        seconds=sum(outcome.seconds for outcome in outcomes),
        peak_memory_bytes=max(outcome.peak_memory_bytes for outcome in outcomes),
        log="\n".join(logs),
    )

"""Simulate a thin-slice chest CT: the body is drawn coarsely, and lung vessels and nodules in detail."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow

from evaluation.viewer.generator.anatomy import lung_vessels, tissues
from evaluation.viewer.generator.anatomy.body import Body, Plane
from evaluation.viewer.generator.anatomy.lung_vessels import Balls
from evaluation.viewer.generator.anatomy.nodules import Nodule
from evaluation.viewer.generator.anatomy.solids import Field, Points, scatter, union
from evaluation.viewer.generator.anatomy.tissues import Appearance
from evaluation.viewer.generator.exams import Exam
from evaluation.viewer.generator.modalities import ct_pet
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging.study import Image

WINDOW = -600, 1_500
APEX, BASE = 205, -45  # In the standard body. Only the thin recesses lie lower.
Places = NDArray[np.float64]  # Rows of x, y and z.
# The first are replaced by finer ones. The others hardly show under a lung window, and take long to draw.
_UNSEEN = "lung vessels", "liver vessels", "mesentery", "splenic vein"
_BULGING = "airways", "veins", "aorta", "pulmonary arteries", "right atrium", "left atrium", "myocardium"
_CLEAR_OF_PLEURA, _CLEAR_OF_HILUM, _CLEAR_OF_VESSELS = 7, 32, 2.5
_SMALL, _FAR_FROM_HILUM = 10, 62  # A small nodule lies far out, where no vessel is as wide as it.
_BRONCHIAL_GENERATIONS = 6


@dataclass(frozen=True)
class Chest(Body):
    """A body phantom with detailed lung vessels, bronchi and nodules."""

    streams: RandomStreams
    nodules: Sequence[Nodule] = ()
    # The centre and radius of the space kept free for each nodule. It stays the same when a nodule grows.
    beds: Sequence[tuple[tuple[float, float, float], float]] = ()
    # How far the patient is shifted, for a scan on another day.
    moved: tuple[float, float, float] = (0, 0, 0)

    @classmethod
    def of(cls, streams: RandomStreams) -> "Chest":
        body = Body.draw(streams.rng("body"))
        seen = [each for each in body.structures if each.name not in _UNSEEN]
        return cls(body.pose, body.levels, seen, body.fixed, body.grain, streams)

    def planes(self, top: float, count: int, thickness: float, side: int, field: float) -> list[Plane]:
        """Return `count` axial planes centred on this chest phantom's lungs.

        `top` is the first plane's z, to which the phantom's displacement (`moved`) is added.
        """
        x, y = (round(self.pose.shift[axis] + self.moved[axis], 1) for axis in (0, 1))
        planes = ct_pet.axial(top, count, thickness, side, field)
        return [replace(each, centre=(x, y, each.centre[2] + self.moved[2])) for each in planes]

    def with_nodule(
        self,
        rng: np.random.Generator,
        nodule: Nodule,
        planes: Sequence[Plane],
        allowed: Callable[[Places], NDArray[np.bool_]] = lambda places: np.ones(len(places), bool),
    ) -> "Chest":
        """Return a copy of this chest phantom with a nodule added at a random place, clear of the pleura and
        the mediastinum.

        The nodule is centred on one of `planes`, away from the planes of the other nodules.
        """
        radius = nodule.long / 2
        bulging = union([self.solid(name) for name in _BULGING])
        bed = scatter(rng, 400, (0, 0, 0), (radius + 3,) * 3)
        # A round finds about four places for the largest nodule in the smallest chest.
        rounds = (self._candidate_places(rng, nodule, planes) for _ in range(50))
        places = (at for candidates in rounds for at in candidates[allowed(candidates)])
        x, y, z = next(at for at in places if bulging.distance(self._standard(at + bed)).min() > 3).tolist()
        nodules = [*self.nodules, replace(nodule, centre=(x, y, z))]
        return replace(self, nodules=nodules, beds=[*self.beds, ((x, y, z), radius + _CLEAR_OF_VESSELS)])

    def _candidate_places(self, rng: np.random.Generator, nodule: Nodule, planes: Sequence[Plane]) -> Places:
        """Return random lung positions with room for a nodule.

        The last 12 of `planes` are avoided, since another scan of the same patient may not reach them.
        """
        radius = nodule.long / 2
        places = self._random_places(rng, 6_000)
        places[:, 2] = rng.choice([plane.centre[2] for plane in planes[:-12]], len(places))
        fits = self._depth(places) > radius + _CLEAR_OF_PLEURA
        least = _FAR_FROM_HILUM if nodule.long < _SMALL else radius + _CLEAR_OF_HILUM
        for side in (-1, 1):
            fits &= np.linalg.norm(places - self._hilum(side), axis=1) > least
        for other in self.nodules:
            fits &= np.abs(places[:, 2] - other.centre[2]) > 3.5 * planes[0].thickness
            fits &= np.linalg.norm(places - other.centre, axis=1) > radius + other.long / 2 + 20
        return np.asarray(places[fits])

    def series(
        self, exam: Exam, number: int, planes: Sequence[Plane], noise: float, **tags: object
    ) -> list[Image]:
        looks = tissues.attenuation("none") | {"lung": Appearance(-865, 7)}
        usual: dict[str, object] = {"BodyPartExamined": "CHEST", "ConvolutionKernel": "LUNG"}
        return ct_pet.ct_series(exam, number, self, planes, looks, noise=noise, blur=0.55, **usual | tags)

    def section(self, plane: Plane, looks: Mapping[str, Appearance]) -> Field:
        x, y, z = np.subtract(plane.centre, self.moved).tolist()
        plane = replace(plane, centre=(x, y, z))
        coarse = super().section(replace(plane, side=plane.side // 2, spacing=plane.spacing * 2), looks)
        picture = Pillow.fromarray(coarse.astype(np.float32))
        hu = np.array(picture.resize((plane.side,) * 2, Pillow.Resampling.BICUBIC))
        lung = np.clip((hu + 960) / 50, 0, 1) * np.clip(-hu / 300, 0, 1)  # Neither air nor flesh.
        hu += lung * np.linspace(-30, 40, plane.side, dtype=np.float32)[:, None]  # Denser at the back.
        for balls, value in zip(self._markings, (40, -1000), strict=True):
            hu += lung * lung_vessels.filled_fraction(balls, plane) * (value - hu)
        for nodule in self.nodules:
            nodule.paint(hu, plane)
        return hu

    @cached_property
    def _markings(self) -> tuple[Balls, Balls]:
        """Return two sets of small spheres for a chest phantom: one models its lung vessels and bronchial
        walls, the other the air in its bronchi.
        """
        rng = self.streams.rng("lungs")
        count = 2**lung_vessels.GENERATIONS
        places = self._random_places(rng, 60_000)
        places = places[self._depth(places) > 1]
        dense, air = [], []
        for side in (-1, 1):
            tips = places[side * (places[:, 0] - self.pose.shift[0]) > 0]
            hilum = self._hilum(side)
            arteries = lung_vessels.branches(rng, hilum, rng.choice(tips, count, replace=False), 4.2)
            veins = lung_vessels.branches(
                rng, hilum - (side * 8, 0, 30), rng.choice(tips, count, replace=False), 4
            )
            bronchi = np.vstack(arteries[1:_BRONCHIAL_GENERATIONS])
            bronchi[:, :3] += bronchi[:, 3:] * (side * 0.9, 1.7, 0.6)  # Each runs beside its artery.
            dense += [*arteries, *veins, bronchi * np.array([1, 1, 1, 1.12], np.float32)]
            air.append(bronchi * np.array([1, 1, 1, 0.8], np.float32))
        return self._around_beds(np.vstack(dense)), self._around_beds(np.vstack(air))

    def _around_beds(self, balls: Balls) -> Balls:
        for centre, clearance in self.beds:
            balls = lung_vessels.bend_around(balls, np.array(centre), clearance)
        return balls

    def _hilum(self, side: int) -> NDArray[np.float64]:
        return np.asarray(
            np.multiply((side * 36, 8, self.levels.carina - 22), self.pose.scale) + self.pose.shift
        )

    def _random_places(self, rng: np.random.Generator, count: int) -> Places:
        standard = rng.uniform((-135, -100, BASE - 20), (135, 100, APEX), (count, 3))
        return np.asarray(standard * self.pose.scale + self.pose.shift)

    def _depth(self, places: Places) -> Field:
        """Return roughly how far inside a lung each position is, in millimetres."""
        return np.asarray(-self.solid("lungs").distance(self._standard(places))[0] * min(self.pose.scale))

    def _standard(self, places: Places) -> Points:
        return self.pose.standard(Points(*places.T.astype(np.float32)[:, None]))

"""Where an object stands: the place at which its 3D box would just fill its box in the picture.

Each side of the 2D box is a plane through the lens, which the 3D box touches. With the plane's inward
normal n, the box's axes a and its half sizes h, the centre t obeys n·t = Σ |n·a| h. That is linear in t,
as is standing on the ground. Generalised least squares weighs these equations by the errors of the box,
the size, the heading and the road, and gives the covariance with the position.
"""

from dataclasses import replace

import numpy as np

from exnet_ros.boxes import centres, extents
from exnet_ros.detections import Detections
from exnet_ros.scene.camera import Camera
from exnet_ros.scene.edges import edge_depths
from exnet_ros.scene.heading import axis_variances, body_axes
from exnet_ros.scene.mount import Mount
from exnet_ros.scene.sizes import real_sizes, shapes_of
from exnet_ros.scene.unknowns import known_or

ROUNDS = 2  # the heading depends on the viewing ray, which depends on the position
NEAREST = 0.1  # metres
SPLIT_VOTE = 0.5  # rad² of doubt about the long axis, for each unit of the vote that faces backwards
ROAD_BUMP, ROAD_SLOPE = 0.1, np.radians(0.55)  # the road's departure from the plane: metres, and an angle
OFF_ROAD = 3.0  # standard deviations from the plane, beyond which an object is not taken to stand on it
SIZE_CORRELATION = np.array([[1, 0.5, 0.5], [0.5, 1, 0.5], [0.5, 0.5, 1]])  # of log length, width and height

# The sides are left, top, right, bottom. Each is walked clockwise, so that its normal points inwards.
CLOCKWISE = np.array([[0, -1], [1, 0], [0, 1], [-1, 0]])
NEXT, LAST = np.array([1, 2, 0]), np.array([2, 0, 1])  # for a cross product, without np.cross's overhead
DOWN = np.array([0.0, 1.0, 0.0])


def locate(found: Detections, camera: Camera, mount: Mount, frame_size: tuple[int, int]) -> Detections:
    """Fill in `positions`, their block of `covariances`, and the `sizes` that were used.

    An object whose size is unknown, or whose box no such object could fill, keeps NaN for a position.
    """
    if not len(found):
        return found
    shapes = shapes_of(found)
    sizes, size_errors = real_sizes(found, shapes, camera, mount)
    with np.errstate(all="ignore"):  # NaN runs through the rows that cannot be placed
        fit = _Fit(found, sizes, size_errors, camera, mount)
        centre, covariance = fit.solve(*edge_depths(found.boxes, shapes, frame_size))
    covariances = np.zeros((len(found), 6, 6))
    covariances[:, :3, :3] = mount.levelling.T @ covariance @ mount.levelling
    positions = centre @ mount.levelling + camera.origin
    is_ahead = (centre * fit.rays).sum(axis=1) > NEAREST
    positions[~(is_ahead & (extents(found.boxes) >= 1).all(axis=1))] = np.nan
    return replace(found, sizes=sizes, positions=positions, covariances=covariances)


class _Fit:
    """The equations of N objects, in the level frame."""

    def __init__(
        self, found: Detections, sizes: np.ndarray, size_errors: np.ndarray, camera: Camera, mount: Mount
    ) -> None:
        self.found, self.camera, self.mount, self.levelling = found, camera, mount, mount.levelling
        self.halves = sizes / 2
        self.rays = camera.rays(centres(found.boxes)) @ self.levelling.T
        # Covariance of the log sizes and the heading, which every equation of an object shares.
        self.doubts = np.zeros((len(found), 4, 4))
        self.doubts[:, :3, :3] = SIZE_CORRELATION * size_errors[:, None] * size_errors[..., None]
        turning = axis_variances(found) + SPLIT_VOTE * known_or(found.flip_shares, 0)
        self.doubts[:, 3, 3] = np.where(np.isnan(found.alphas), 1.0, turning)

    def solve(self, depth: np.ndarray, slack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """N×3 centres and their N×3×3 covariances, from the sides' N×4 depths and their variances."""
        centre, normals = self.rays, self._normals(centres(self.found.boxes)[:, None])
        alphas = known_or(self.found.alphas, np.pi / 4)
        for round_ in range(ROUNDS + self.camera.lens.bends):
            axes = body_axes(alphas + np.arctan2(centre[:, 0], centre[:, 2]))
            if round_ and self.camera.lens.bends:
                normals = self._normals(self._contacts(normals, axes, centre))
            along = normals @ axes  # N×4×3: each normal in the body's frame
            reaches = np.abs(along) * self.halves[:, None]
            reach = reaches.sum(axis=2)
            signed = np.sign(along) * self.halves[:, None]
            by_turning = signed[..., 1] * along[..., 0] - signed[..., 0] * along[..., 1]
            slopes = np.concatenate([reaches, by_turning[..., None]], axis=2) * depth[..., None]
            equations = normals, reach * depth, slopes, slack * reach**2
            centre, covariance = self._least_squares(*equations)
        if self.mount.height is not None:
            return self._join_ground(self.mount.height, centre, covariance, equations)
        return centre, covariance

    def _normals(self, near: np.ndarray) -> np.ndarray:
        """N×4×3 inward normals of the planes that touch each side where it passes the pixels `near`."""
        boxes = self.found.boxes
        near = np.clip(near, boxes[:, None, :2], boxes[:, None, 2:])
        points = np.where(CLOCKWISE == 0, boxes[..., None], near)
        before, after = (
            self.camera.rays(np.stack([points - CLOCKWISE, points + CLOCKWISE])) @ self.levelling.T
        )
        normals = before[..., NEXT] * after[..., LAST] - before[..., LAST] * after[..., NEXT]
        return normals / np.linalg.norm(normals, axis=2, keepdims=True)

    def _contacts(self, normals: np.ndarray, axes: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """N×4×2 pixels at which the 3D box touches each side. A lens bends the sides, so it matters where."""
        # An edge that lies almost in the plane touches near its middle, not at a corner.
        leanings = np.clip(normals @ axes / 0.1, -1, 1)
        corners = centre[:, None] - (leanings * self.halves[:, None]) @ axes.transpose(0, 2, 1)
        return self.camera.project(corners @ self.levelling)

    def _least_squares(
        self, normals: np.ndarray, offsets: np.ndarray, slopes: np.ndarray, variances: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Solve normals·t = offsets. `slopes` are the offsets' derivatives by what `doubts` covers."""
        noise = slopes @ self.doubts @ slopes.transpose(0, 2, 1)
        noise += (variances[..., None] + 1e-9) * np.eye(offsets.shape[1])
        weighted = np.linalg.solve(noise, normals).transpose(0, 2, 1)
        covariance = np.linalg.inv(weighted @ normals + 1e-9 * np.eye(3))
        covariance = (covariance + covariance.transpose(0, 2, 1)) / 2
        centre = (covariance @ weighted @ offsets[..., None])[..., 0]
        return centre, covariance

    def _join_ground(
        self, height: float, centre: np.ndarray, covariance: np.ndarray, equations: tuple[np.ndarray, ...]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Solve again, with the box's underside on the road."""
        half_height = self.halves[:, 2]
        road = ROAD_BUMP**2 + ROAD_SLOPE**2 * (centre[:, 0] ** 2 + centre[:, 2] ** 2)
        # A hill or a bridge is no evidence of range, so the plane loses its say as the misfit grows.
        misfit = (centre[:, 1] + half_height - height) ** 2 / (road + covariance[:, 1, 1])
        road = road * (1 + (misfit / OFF_ROAD**2) ** 2)
        ground = (
            np.broadcast_to(DOWN, centre.shape),
            height - half_height,
            np.outer(half_height, [0, 0, -1, 0]),
            road,
        )
        joined, narrower = self._least_squares(
            *(
                np.concatenate([sides, row[:, None]], axis=1)
                for sides, row in zip(equations, ground, strict=True)
            )
        )
        # Above the horizon the plane is met behind the camera, and it can drag a vague position there.
        is_sane = (joined * centre).sum(axis=1, keepdims=True) > 0.25 * (centre**2).sum(axis=1, keepdims=True)
        return np.where(is_sane, joined, centre), np.where(is_sane[..., None], narrower, covariance)

"""Where the legs and the hull meet the ground."""

from functools import reduce
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from rltune.envs.twins.lunar_lander.craft import HULL_OUTLINE, LEG_HALF_LENGTH, LEG_HALF_WIDTH
from rltune.envs.twins.lunar_lander.plane import Vector, choose
from rltune.envs.twins.lunar_lander.terrain import Ground, ground_near
from rltune.trees import Array

TOUCHING_GAP = 0.02  # shapes have a skin, and touch when this close
RESTING_GAP = 0.015
IMPACT_GAP = 0.005  # a body that comes this close is stopped within the step
IMPACT_TOLERANCE = 0.00125
_FAR = 1000.0


class Contacts(NamedTuple):
    """Each leg's closest approach to each of the stretches near it."""

    arm: Vector  # from the leg's centre
    normal: Vector  # the way that the ground pushes
    gap: Array

    @property
    def touching(self) -> Array:
        return self.gap <= TOUCHING_GAP


def leg_contacts(heights: Array, centre: Vector, rotation: Vector) -> Contacts:
    world = ground_near(heights, centre.x)
    ground = Ground(*(v.unrotated(rotation) for v in (world.knot - centre, *world[1:])))
    on_stretch, stretch_gap = _leg_on_stretch(ground)
    on_knot, knot_gap = _leg_on_knot(ground)
    # Knots catch a foot that slides over them even on level ground, as they do in Box2D.
    arm, normal, gap = choose(knot_gap > 0.98 * stretch_gap + 0.001, on_knot, on_stretch)
    return Contacts(arm.rotated(rotation), normal.rotated(rotation), gap)


def _leg_on_stretch(ground: Ground) -> tuple[Contacts, Array]:
    """The lowest point over the stretch of the leg's lowest face, and the gap to its whole line."""
    knot, along, normal = ground
    corner = Vector(
        jnp.where(normal.x > 0, -LEG_HALF_WIDTH, LEG_HALF_WIDTH),
        jnp.where(normal.y > 0, -LEG_HALF_LENGTH, LEG_HALF_LENGTH),
    )
    on_sole = abs(normal.y) > abs(normal.x)
    face = choose(on_sole, Vector(-2 * corner.x, 0.0), Vector(0.0, -2 * corner.y))
    overhang, reach = jnp.maximum(along.dot(knot - corner), 0), along.dot(face)
    point = corner + face * (overhang / jnp.maximum(reach, 1e-6))
    gap = jnp.where(overhang <= jnp.maximum(reach, 0), normal.dot(point - knot), _FAR)
    return Contacts(point, normal, gap), normal.dot(corner - knot)


def _leg_on_knot(ground: Ground) -> tuple[Contacts, Array]:
    """The same with roles swapped: the stretch's end against the face that it clears best."""
    knot, along, _ = ground
    clears_side = jnp.where(knot.x * along.x >= 0, abs(knot.x) - LEG_HALF_WIDTH, -_FAR)
    clears_sole = jnp.where(knot.y * along.y >= 0, abs(knot.y) - LEG_HALF_LENGTH, -_FAR)
    on_sole, clearance = clears_sole > clears_side, jnp.maximum(clears_side, clears_sole)
    normal = choose(on_sole, Vector(0.0, -jnp.sign(knot.y)), Vector(-jnp.sign(knot.x), 0.0))
    offset, half_face = normal.cross(knot), jnp.where(on_sole, LEG_HALF_WIDTH, LEG_HALF_LENGTH)
    overhang, reach = (
        jnp.maximum(abs(offset) - half_face, 0),
        -jnp.sign(offset) * normal.cross(along),
    )
    distance = overhang / jnp.maximum(reach, 1e-6)
    gap = jnp.minimum(clearance - distance * normal.dot(along), _FAR)
    point = knot + along * jnp.minimum(distance, 1.0) + normal * jnp.minimum(gap, 1.0)
    return Contacts(point, normal, gap), clearance


def hull_gap(heights: Array, origin: Vector, rotation: Vector) -> Array:
    """The widest gap along any face's normal, to the nearer stretch."""
    world = ground_near(heights, origin.x[None])
    knot, along, normal = (v.unrotated(rotation) for v in (world.knot - origin, *world[1:]))
    corners = [Vector(*corner) for corner in HULL_OUTLINE.tolist()]
    gap = reduce(jnp.minimum, map(normal.dot, corners)) - normal.dot(knot)
    for start, end in zip(corners, corners[1:] + corners[:1], strict=True):
        side = start - end
        outwards = side.left() * (1 / float(np.hypot(side.x, side.y)))
        clearance = outwards.dot(knot) - outwards.dot(start)
        gap = jnp.maximum(gap, jnp.where(outwards.dot(along) >= 0, clearance, -_FAR))
    return jnp.minimum(gap[0, 0], gap[1, 0])

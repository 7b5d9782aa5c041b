"""One step of the world, in Box2D's order: touch, push, move, separate, catch impacts."""

from typing import NamedTuple

import jax.numpy as jnp

from rltune.envs.twins.lunar_lander.collision import (
    IMPACT_GAP,
    IMPACT_TOLERANCE,
    RESTING_GAP,
    TOUCHING_GAP,
    Contacts,
    hull_gap,
    leg_contacts,
)
from rltune.envs.twins.lunar_lander.craft import (
    DT,
    HULL_ARM,
    LEG_ARM,
    LEG_INERTIA,
    LEG_MASS,
    Arms,
    Craft,
)
from rltune.envs.twins.lunar_lander.impulses import Impulses, constrain, contact_impulse
from rltune.envs.twins.lunar_lander.overlaps import Moves, separate
from rltune.envs.twins.lunar_lander.plane import Body, Symmetric, Vector, choose, pick
from rltune.trees import Array

_STILL_SPEED, _STILL_SPIN, _STEPS_TO_SLEEP = 0.01, 0.0349066, 25


class World(NamedTuple):
    craft: Craft
    impulses: Impulses
    touching: Array  # each leg and stretch
    grounded: Array  # each leg, as the game reports it
    hull_gap: Array
    still_steps: Array


class Events(NamedTuple):
    crashed: Array
    asleep: Array


def advance(world: World, heights: Array, gravity: float) -> tuple[World, Events]:
    start, fall = world.craft, Vector(0.0, gravity * DT)
    hull_rotation, leg_rotation = (Vector.at_angle(body.angle) for body in start)
    arms = Arms(HULL_ARM.rotated(hull_rotation), LEG_ARM.rotated(leg_rotation))
    contacts = leg_contacts(heights, start.legs.centre, leg_rotation)

    falling = Craft(*(body.kicked(fall, 0.0) for body in start))
    (hull, legs), impulses = constrain(falling, arms, contacts, world.impulses)
    moves = Moves(hull.velocity * DT, hull.spin * DT, legs.velocity * DT, legs.spin * DT)
    moves, solved = separate(start, arms, contacts, moves)
    still_legs = _is_still(legs)
    still_steps = jnp.where(
        _is_still(hull) & still_legs[0] & still_legs[1], world.still_steps + 1, 0
    )

    hull = hull.moved(moves.hull_shift, moves.hull_turn)
    legs = legs.moved(moves.leg_shift, moves.leg_turn)
    ahead = leg_contacts(heights, legs.centre, leg_rotation.nudged(moves.leg_turn))
    legs, struck = _catch_impacts(legs, moves, ahead)
    hull_rotation = hull_rotation.nudged(moves.hull_turn)
    gap = hull_gap(heights, hull.centre - HULL_ARM.rotated(hull_rotation), hull_rotation)

    touching = contacts.touching | struck
    grounded = _reported(world.grounded, world.touching, contacts.touching)
    grounded = _reported(grounded, contacts.touching, touching)
    return World(Craft(hull, legs), impulses, touching, grounded, gap, still_steps), Events(
        crashed=(world.hull_gap <= TOUCHING_GAP) | (gap < IMPACT_GAP + IMPACT_TOLERANCE),
        asleep=solved & (still_steps >= _STEPS_TO_SLEEP),
    )


def _is_still(body: Body) -> Array:
    return (body.velocity.dot(body.velocity) <= _STILL_SPEED**2) & (abs(body.spin) <= _STILL_SPIN)


def _reported(grounded: Array, before: Array, after: Array) -> Array:
    """Follows a leg's latest event: leaving one stretch clears it even while on the next."""
    began, ended = after & ~before, before & ~after
    return (grounded | began[0] | began[1]) & ~(ended[0] | ended[1])


def _catch_impacts(legs: Body, moves: Moves, ahead: Contacts) -> tuple[Body, Array]:
    """Rewinds a leg that ran into the ground, and finishes its step as a body on its own.

    The hull feels nothing until the next step, so a hard touchdown costs it clearance.
    """
    first = ahead.gap[0] <= ahead.gap[1]
    arm, normal, gap = choose(first, pick(ahead, 0), pick(ahead, 1))
    descent = -normal.dot(moves.leg_shift + arm - arm.nudged(-moves.leg_turn))
    struck = (gap < IMPACT_GAP + IMPACT_TOLERANCE) & (gap + descent > 0)
    remaining = jnp.clip((IMPACT_GAP - gap) / jnp.maximum(descent, 1e-6), 0, 1)

    arm = arm.nudged(-remaining * moves.leg_turn)
    lever = Vector(arm.cross(normal), arm.dot(normal))
    mobility = Symmetric(1 / LEG_MASS, 0.0, 1 / LEG_MASS).plus_outer(lever, 1 / LEG_INERTIA)
    lift = 0.96 * (RESTING_GAP - gap - remaining * descent) / mobility.xx
    caught = legs.moved(
        normal * (lift / LEG_MASS) - moves.leg_shift * remaining,
        lever.x * lift / LEG_INERTIA - moves.leg_turn * remaining,
    )
    impulse = contact_impulse(mobility, legs.velocity.unrotated(normal) + lever * legs.spin)
    caught = caught.kicked(
        impulse.rotated(normal) * (1 / LEG_MASS), lever.dot(impulse) / LEG_INERTIA
    )
    return choose(struck, caught.coasted(remaining * DT), legs), struck & jnp.stack([first, ~first])

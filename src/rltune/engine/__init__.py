"""Learners, their compiled programs and the pools they run in."""

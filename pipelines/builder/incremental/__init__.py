"""Keeping views equal to their SQL by recomputing only what a change touches.

A view is planned as stages. In each tick a stage learns which rows its inputs gained and lost, and works out
the same for itself; or it is computed whole, and says why.
"""

"""Incompressible flow on the unit torus: its solver, its data, forecasting it and inverting it."""

"""Simulated devices that run the real client, for trying a plan before it ships."""

from hushcount.analysis.simulation.device import Device, Visit
from hushcount.analysis.simulation.study import Simulation, simulate, simulate_group

__all__ = ["Device", "Simulation", "Visit", "simulate", "simulate_group"]

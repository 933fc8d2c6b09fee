"""Estimates of a grid that has several sizes of cell, called levels."""

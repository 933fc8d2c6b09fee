"""Estimates for districts, which are polygons read from GeoJSON and laid over a grid."""

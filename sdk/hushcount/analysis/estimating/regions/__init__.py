"""Districts: polygons read from GeoJSON, laid on a grid, and estimated."""

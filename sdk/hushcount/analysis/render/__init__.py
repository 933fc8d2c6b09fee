"""Estimates as people see them: terminal tables, CSV, GeoJSON, PNG and HTML."""

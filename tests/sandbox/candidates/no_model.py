"""Defines no ModelNew."""

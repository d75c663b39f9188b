"""Renders results for the terminal, the dashboard and exported files."""

"""The components and event handlers of the dashboard's tabs."""

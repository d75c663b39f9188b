"""The Gradio dashboard. The entry point is `server.serve_dashboard`."""

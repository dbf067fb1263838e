"""The chat page: its routes under /api, and the turns that it runs. Its files are in `serve/static`."""

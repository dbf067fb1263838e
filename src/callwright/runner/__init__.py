"""One turn: its configuration, its state, and the loop of requests and calls."""

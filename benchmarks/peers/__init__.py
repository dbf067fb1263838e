"""callwright against its peers, on a scripted loopback server."""

"""Wire protocols. Each has a `RequestEncoder`, a `ResponseParser` and a `WireProtocol` that `registry.py` lists."""

"""JSON, JSON Schema and message formats. No I/O."""

"""Tool execution: validation, ordering, deduplication and approval. It needs no model and no turn."""

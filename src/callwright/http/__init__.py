"""HTTP transport, server-sent events and retries."""

"""Threads and event loops: how sync, async and streaming callers drive one coroutine."""

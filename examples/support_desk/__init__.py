"""A shop's support backend: FastAPI, async SQLAlchemy and callwright. See README.md."""

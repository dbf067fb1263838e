"""Scoring a model on files of cases. Outcomes are recorded first and scored afterwards, offline."""

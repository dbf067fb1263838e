"""Variants of the wire cases, written without sight of the parsers. The expected results are model-labelled.

A case is a response and its expected outcome: a list of the calls that run, or an outcome from `common.py`.
"""

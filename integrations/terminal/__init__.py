"""Requests from a terminal."""

"""Graphs, stream capture and executable graphs."""

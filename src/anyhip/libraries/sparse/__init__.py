"""The handlers of cuSPARSE and hipSPARSE."""

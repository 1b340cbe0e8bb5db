"""Plots, widgets and the command line. Nothing here holds numerics."""

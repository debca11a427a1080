"""Bridges to other systems. Each needs an extra, and none is imported until it is asked for."""

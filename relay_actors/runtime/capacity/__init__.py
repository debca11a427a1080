"""How much may run at once: this worker's slots, and the fleet's limits."""

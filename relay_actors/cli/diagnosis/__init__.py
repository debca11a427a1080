"""From what the API reports to what is wrong and what to do: for one agent, and for a whole namespace."""

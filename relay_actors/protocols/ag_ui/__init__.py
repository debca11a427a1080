"""An agent's turns as AG-UI runs. docs/interfaces/ag-ui.md describes the mapping."""

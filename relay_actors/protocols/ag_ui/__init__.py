"""An agent's turns as AG-UI runs. docs/ag-ui.md describes the mapping."""

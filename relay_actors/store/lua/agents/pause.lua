--@include control
-- Pause an agent and its attached descendants.
-- Command  control.Pause
-- Events   agent.paused

return each(pause)

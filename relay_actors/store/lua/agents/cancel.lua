--@include control
-- Begin to cancel an agent and its attached descendants.
-- Command  control.CancelAgent
-- Reply    whether it was still live
-- Events   agent.exited, if it has no clean-up to run

return each(cancel_agent)

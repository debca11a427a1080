--@include exit
-- End a generation from outside.
-- Command  agents.Release
-- Reply    whether it was still live
-- Events   agent.exited

return each(release)

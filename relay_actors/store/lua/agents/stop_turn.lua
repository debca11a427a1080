--@include exit
--@include turns
-- Stop a chat's running turn, or else that of the oldest message that waits.
-- Command  agents.StopTurn
-- Reply    whether there was one

return each(stop_turn)

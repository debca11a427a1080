--@include messages
-- Add an agent to a channel, or take it out.
-- Command  messaging.Join or messaging.Leave

return each(function(command) return (command.type == "join" and join or leave)(command) end)

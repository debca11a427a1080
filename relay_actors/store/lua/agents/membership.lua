--@include messages
-- Add an agent to a channel, or take it out.
-- Command  messaging.Join or messaging.Leave

return each(function(command)
  if command.type == "join" then return (command.of_spawn and join or add_member)(command) end
  redis.call("SET", left_key(command), "", "PX", whole(context.agent_retention))
  return leave(command)
end)

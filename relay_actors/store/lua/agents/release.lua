--@include exit
-- End a generation from outside.
-- Command  agents.Release
-- Reply    whether it was still live; whether it leaves children to release, and no worker to do that
-- Events   agent.exited

return each(function(command)
  local reply = release(command)
  if reply[2] == 1 and head_of(command.agent).has_children then
    reply[3] = redis.call("ZCOUNT", key("workers"), whole(now()), "+inf") == 0 and 1 or 0
  end
  return reply
end)

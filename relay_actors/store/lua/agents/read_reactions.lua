--@include reactions
-- Read the reactions to a message.
-- Command  messaging.ReadReactions
-- Reply    a line for each

return each(function(command)
  local start = reactions_to(command.position)
  local members = redis.call("ZRANGEBYLEX", key("reactions:", command.channel), "(" .. start .. "\t", "(" .. start .. "\n")
  return {"ok", table.concat(members, "\n")}
end)

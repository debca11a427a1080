--@include feed
--@include reactions
-- Add a reaction to a message in a channel's history, or remove one.
-- Command  messaging.React
-- Events   message.reacted, if that changes anything

local MOST_REACTIONS = 1000

return each(function(command)
  local message = entry_at(key("channel:", command.channel), command.position)
  if not message or message.message_id ~= command.message_id then
    return {"not_found", "the message " .. command.message_id .. " is no longer in the history of " .. command.channel}
  end
  local reactions, start = key("reactions:", command.channel), reactions_to(command.position)
  local member = start .. "\t" .. command.emoji .. "\t" .. command.sender
  if command.removed then
    if redis.call("ZREM", reactions, member) == 0 then return OK end
  else
    if redis.call("ZSCORE", reactions, member) then return OK end
    if FULL then return NO_ROOM end
    if redis.call("ZLEXCOUNT", reactions, "(" .. start .. "\t", "(" .. start .. "\n") >= MOST_REACTIONS then
      return {"limit_exceeded", "the message " .. command.message_id .. " has " .. MOST_REACTIONS .. " reactions, and takes no more"}
    end
    redis.call("ZADD", reactions, 0, member)
  end
  local fields = {"message_id", "channel", "emoji", "sender", "sender_type", "sender_kind", "removed"}
  publish(unpack(copy_fields({"type", "message.reacted"}, command, fields)))
  return OK
end)

-- Read a channel's members.
-- Command  messaging.ReadMembers
-- Reply    a name and a generation for each member of the channel

return each(function(command) return {"ok", redis.call("SMEMBERS", key("members:" .. command.channel))} end)

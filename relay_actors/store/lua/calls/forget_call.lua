-- Drop a finished call's record before it expires, since the shard has too many.
-- Command  calls.ForgetCall

return each(function(command)
  if redis.call("PTTL", key("call:" .. command.call)) > 0 then redis.call("UNLINK", key("call:" .. command.call)) end
  return {"ok"}
end)

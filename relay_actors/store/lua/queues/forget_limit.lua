-- Take a limit off the list, unless it has been used or set since it was found unused.
-- Command  limits.ForgetLimit

return each(function(command)
  if redis.call("HGET", key("limits"), command.limit) == command.stored then redis.call("HDEL", key("limits"), command.limit) end
  return OK
end)

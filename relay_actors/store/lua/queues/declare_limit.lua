-- Note the numbers that a worker's code gives a limit.
-- Command  limits.DeclareLimit

return each(function(command)
  redis.call("HSET", key("limits"), command.limit, command.declared)
  return OK
end)

-- Note the numbers that a worker's code gives a limit, and that it is in use.
-- Command  limits.DeclareLimit

return each(function(command)
  local declared = command.renewing and redis.call("HGET", key("limits"), command.limit) or command.declared
  -- By hand, since cjson would round large numbers.
  redis.call("HSET", key("limits"), command.limit, '{"used_at":' .. whole(now()) .. "," .. string.match(declared, '"name".*'))
  return OK
end)

-- Read a page of any stream.
-- Command  reads.ReadRange
-- Reply    entries

return each(function(command)
  local from, to = command.start, command.stop
  if command.backwards then from, to = to, from end
  local read = command.backwards and "XREVRANGE" or "XRANGE"
  return {"ok", redis.call(read, key(command.stream), from, to, "COUNT", command.count)}
end)

--@include heads
--@include pages
-- Read a page of any stream.
-- Command  reads.ReadRange
-- Reply    entries; whether there may be more

return each(function(command)
  if command.agent and not head_of(command.agent).generation then return no_agent(command.agent) end
  local from, to = command.start, command.stop
  if command.backwards then from, to = to, from end
  local entries, more = read_page(key(command.stream), from, to, command.count, command.backwards and "XREVRANGE")
  return {"ok", entries, more and 1 or 0}
end)

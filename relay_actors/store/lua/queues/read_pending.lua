--@include queues
-- Read a page of the entries of a queue that were delivered to one worker.
-- Command  workers.ReadPending
-- Reply    for each, its id and the call or agent that it stands for

return each(function(command)
  local found = {}
  local pending = redis.pcall("XPENDING", key(command.queue), GROUP, command.start, "+", PAGE, command.worker)
  for i, delivery in ipairs(pending) do
    local fields = entry_at(key(command.queue), delivery[1]) or {}
    found[i] = {delivery[1], fields.call or fields.agent or ""}
  end
  return {"ok", found}
end)

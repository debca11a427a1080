--@include queues
-- Read a page of the entries of a queue that were delivered to one worker.
-- Command  workers.ReadPending
-- Reply    for each, its id and the call or agent that it stands for

return each(function(command)
  local found = {}
  for i, id in ipairs(held_by(LANES, command.queue, command.worker, PAGE, command.after)) do
    local fields = entry_fields(command.queue, id) or NONE
    found[i] = {id, fields.call or fields.agent or ""}
  end
  return {"ok", found}
end)

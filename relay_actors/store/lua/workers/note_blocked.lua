--@include leases
--@include signals
-- Keep the list of a worker's jobs that have long been waiting, and give all such lists to one worker at a time.
-- See runtime/capacity/cycles.py.
-- Command  workers.NoteBlocked
-- Reply    each worker and its list, if it is this one's turn

return each(function(command)
  if not holds_lease(command.worker) then return LOST end
  if command.jobs then store_field(key("blocked"), command.worker, command.jobs ~= "[]" and command.jobs) end
  for _, victim in ipairs(command.victims or NONE) do signal(victim[1], "deadlock", victim[2], victim[3]) end
  if command.rest then redis.call("SET", key("searcher"), command.worker, "PX", whole(command.rest)) end
  if command.searching and redis.call("SET", key("searcher"), command.worker, "NX", "PX", whole(command.searching)) then
    return {"ok", redis.call("HGETALL", key("blocked"))}
  end
  return OK
end)

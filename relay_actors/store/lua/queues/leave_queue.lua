--@include hosts
--@include leaving
-- Stop taking from one queue, or give back a listener's events, while the worker lives on.
-- Command  workers.LeaveQueue

return each(function(command)
  local queue, worker = command.queue, command.worker
  local group = string.match(queue, "^listener:(.*)")
  if group then
    return_events(group, worker, false)
  else
    leave_idle(queue, worker)
    if #held_by(LANES, queue, worker, 1) == 0 then
      forget_consumer(queue, worker)
      relist(worker, "-" .. queue)
    end
  end
  return {"ok"}
end)

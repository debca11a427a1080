--@include leases
--@include aside
-- Take the oldest `count` entries that were set aside.
-- Command  limits.ClaimAside
-- Reply    entries

return each(function(command)
  if not holds_lease(command.worker) then return LOST end
  local entries = take_aside(command)
  if #entries == command.count then wake(command.queue) end
  return {"ok", entries}
end)

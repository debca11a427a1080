--@include waitlist
-- Drop what only the next use of a limit, or of a share, would: dead workers' permits, and shares that have lapsed.
-- Command  limits.DropDeadPermits

return each(function(command)
  local limit = "permits:" .. command.limit
  for _, worker in ipairs(redis.call("HKEYS", key(limit))) do
    if not holds_lease(worker) then redis.call("HDEL", key(limit), worker) end
  end
  if redis.call("EXISTS", key(limit)) == 0 then note_use(limit, 0) end
  return OK
end)

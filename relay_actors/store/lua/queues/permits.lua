--@include waitlist
-- Set how many permits of a limit a worker holds, and take more if there are any.
-- The count is absolute, so a command that comes twice holds no more; a revoked worker's count is dropped.
-- Command  limits.Permits
-- Reply    permits granted; 0, since no time frees a permit

local function free_permits(command, permits)
  local free = command.capacity - command.held
  for worker, count in pairs(to_table(redis.call("HGETALL", permits))) do
    if not holds_lease(worker) then
      redis.call("HDEL", permits, worker)
    elseif worker ~= command.worker then
      free = free - tonumber(count)
    end
  end
  return free
end

return each(function(command)
  if not holds_lease(command.worker) then return LOST end
  local limit = "permits:" .. command.limit
  local granted = share(limit, command, function() return free_permits(command, key(limit)) end)
  store_field(key(limit), command.worker, command.held + granted > 0 and whole(command.held + granted))
  if string.find(limit, "\t", 1, true) then note_use(limit, redis.call("EXISTS", key(limit)) == 1 and "+inf" or 0) end
  if command.freed then announce(limit) end
  return {"ok", granted, 0}
end)

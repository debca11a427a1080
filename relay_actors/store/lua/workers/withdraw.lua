--@include hosts
--@include leases
-- Say that a worker no longer serves an action, and withdraw the action unless another live worker does.
-- Command  workers.Withdraw
-- Reply    whether it is withdrawn

return each(function(command)
  if not holds_lease(command.worker) then return LOST end
  local mailbox = "mailbox:" .. command.action
  relist(command.worker, mailbox, "-" .. mailbox)
  for _, worker in ipairs(redis.call("ZRANGEBYSCORE", key("workers"), whole(now()), "+inf")) do
    if serves(worker, mailbox) then return {"ok", 0} end
  end
  redis.call("HDEL", key("catalog"), mailbox, "limits:" .. mailbox)
  redis.call("SADD", key("withdrawn"), command.action)
  return {"ok", 1}
end)

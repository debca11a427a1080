--@include queues
-- Say that a worker no longer serves an action, and withdraw the action unless another live worker does.
-- Command  workers.Withdraw
-- Reply    whether it was withdrawn

return each(function(command)
  local mailbox = "mailbox:" .. command.action
  for _, hash in ipairs({{"hosts", command.worker, mailbox}, {"idle", mailbox, command.worker}}) do
    store_field(key(hash[1]), hash[2], without_line(redis.call("HGET", key(hash[1]), hash[2]), hash[3]))
  end
  for _, worker in ipairs(redis.call("ZRANGEBYSCORE", key("workers"), whole(now()), "+inf")) do
    local queues = redis.call("HGET", key("hosts"), worker)
    if queues and with_line(queues, mailbox) == queues then
      wake(mailbox)
      return {"ok", 0}
    end
  end
  redis.call("HDEL", key("catalog"), mailbox)
  redis.call("SADD", key("withdrawn"), command.action)
  return {"ok", 1}
end)

--@include leases
--@include exit
-- Become the owner of an agent whose ready entry this worker has claimed.
-- Command  ownership.Open
-- Reply    head; the first page of the log from where replay begins; whether there is more; a page of the inbox; snapshot
-- Events   agent.ready the first time; agent.resumed after a crash, a handover or a block

local SHOWN = {
  "generation", "lineage", "parent", "lap", "start", "kept_from", "final", "actor", "poisoned", "headers",
  "format", "raw", "named_by", "joining", "on_failure", "forked_from", "fork", "max_tokens", "max_nano_usd", "above_tokens", "above_nano_usd",
  "cancel", "tenant", "labels", "priority", "above", "account", "within", "loose", "first_tokens", "first_nano_usd",
}

return each(function(command)
  if not holds_lease(command.worker) then return LOST end
  local head = head_of(command.agent)
  if head.entry ~= command.entry then
    dequeue_stale("ready:" .. command.kind, command.entry, head.name)
    return LOST
  end
  -- After a failover that lost the claim, one entry can reach two workers.
  if head.owner and head.owner ~= command.worker then return LOST end

  set(head, "indexed", "1") -- A client of format 1 may have spawned it.
  -- A spawner that knew only the kind's name could not give these.
  if command.deadline and not head.deadline then start_deadline(head, command.deadline) end
  set(head, "retention", head.retention or command.retention)
  exit_if_overdue(head)
  if head.state == "exited" then return LOST end

  if head.keep then -- The replay is to read this.
    append(head, {"type", "agent.resumed", "worker", command.worker, "reason", "resume", "keep", head.keep}, true)
    set(head, "keep", nil)
    set(head, "resumed", nil)
  end

  local snapshot, log, more = NONE, NONE, false
  if head.actor then
    snapshot = redis.call("HGETALL", key("snapshot:", head.name))
    replied = replied + size_of(snapshot)
  else
    log, more = read_page(key("log:", head.name), head.replay_from, "+")
  end

  if not head.owner then
    set(head, "aside", nil)
    take_ownership(head, command.worker)
    if not head.ready then
      -- A retry keeps the format of the records that it carries over.
      if not head.kept_from then set(head, "format", FORMAT) end
      append(head, {"type", "agent.ready", "worker", command.worker, "pid", whole(command.pid)}, true)
    elseif head.resumed and not head.actor then
      append(head, {"type", "agent.resumed", "worker", command.worker, "reason", head.resumed}, true)
    end
    set(head, "resumed", nil)
  end

  local shown = copy_fields({}, head, SHOWN)
  if head.moved then copy_fields(shown, head, {"moved", "segment", "replay_from"}) end
  if head.kept_from and not head.format then
    copy_fields(shown, {past = cjson.encode(to_table(redis.call("HGETALL", key("past:", head.name))))}, {"past"})
  end
  return {"ok", shown, log, more and 1 or 0, read_inbox(head, "0-0"), snapshot}
end)

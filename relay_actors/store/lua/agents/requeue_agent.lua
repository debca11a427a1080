--@include control
--@include crashes
-- Put back an agent that its worker will not go on with: it is draining, it never saw the entry, or it died.
-- Command  ownership.RequeueAgent
-- Events   agent.exited, if the agent is given up

return each(function(command)
  local head, ready = head_of(command.agent), "ready:" .. command.kind
  if head.entry ~= command.entry then
    dequeue_stale(ready, command.entry, head.name)
    return {"ok"}
  end
  if head.state == "parked" then
    disown(head)
    -- Its worker would have marked it idle when it let go.
    if not head.idle then make_ready(head, RETURNED) end
    if head.cancel then advance_cancel(head) end
    return {"ok"}
  end

  if head.owner then set(head, "resumed", command.crashed and "crash" or "handover") end
  if command.crashed and head.owner then
    local crashes, is_poison = count_crash(ready, command.entry, head.crashes)
    set(head, "crashes", not is_poison and crashes)
    if is_poison and head.actor then
      -- The call is to blame, not the actor: its next owner fails the first call in the inbox.
      set(head, "poisoned", crashes)
    elseif is_poison then
      local failure = crashed("the agent", crashes)
      dead_letter("agent", head.name, failure, {input = log_entry(head, head.replay_from).input}, head)
      exit(head, "crashed", {error = failure.error})
      return {"ok"}
    end
  end
  make_ready(head, RETURNED)
  if head.cancel then advance_cancel(head) end
  return {"ok"}
end)

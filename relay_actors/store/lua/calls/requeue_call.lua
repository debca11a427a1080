--@include calls
--@include crashes
-- Put back a call that its worker will not finish: it is draining, it never saw the call, or it died.
-- Command  calls.RequeueCall
-- Events   action.failed, if the call is given up

return each(function(command)
  local mailbox = "mailbox:" .. command.action
  local record, call = load_call(command.call), entry_fields(mailbox, command.entry)
  dequeue_stale(mailbox, command.entry, command.call)
  -- A second reaper finds the record pointing at the new entry.
  if not (record and record.entry == command.entry) then return {"ok"} end

  if not call then
    local gone = {call = command.call, action = command.action, caller = "", input = "null", tenant = record.tenant, deleted = true}
    conclude(gone, record, {code = "crashed", error = "its entry was deleted from the mailbox"})
    return {"ok"}
  end
  call.action, call.caller, call.input = command.action, call.caller or "", call.input or "null"
  local is_poison
  if command.crashed then call.crashes, is_poison = count_crash(mailbox, command.entry, call.crashes) end
  if is_poison then
    call.dead = true
    conclude(call, record, crashed("the call", call.crashes))
  else
    call.crashes = call.crashes and whole(tonumber(call.crashes))
    queue_call(call, record, nil, RETURNED)
  end
  return {"ok"}
end)

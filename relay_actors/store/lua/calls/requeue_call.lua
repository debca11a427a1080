--@include calls
--@include crashes
-- Put back a call that its worker will not finish: it is draining, it never saw the call, or it died.
-- Command  calls.RequeueCall
-- Events   action.failed, if the call is given up

return each(function(command)
  local mailbox = "mailbox:" .. command.action
  local record, call = load_call(command.call), entry_fields(mailbox, command.entry)
  dequeue(mailbox, command.entry)
  -- A second reaper finds the record pointing at the new entry.
  if not (record and record.entry == command.entry) then return {"ok"} end

  if not call then
    local gone = {call = command.call, action = command.action, caller = "", input = "null"}
    conclude(gone, record, {code = "crashed", error = "its entry was deleted from the mailbox"})
    return {"ok"}
  end
  call.action, call.caller, call.input = command.action, call.caller or "", call.input or "null"
  local guilty
  if command.crashed then call.crashes, guilty = count_crash(mailbox, command.entry, call.crashes) end
  if guilty then
    local failure = crashed("the call", call.crashes)
    dead_letter_call(call, record, failure)
    conclude(call, record, failure)
  else
    call.crashes = call.crashes and whole(tonumber(call.crashes))
    queue_call(call, record)
  end
  return {"ok"}
end)

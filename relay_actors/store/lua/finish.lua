--@include leases
--@include calls
-- Record what became of an attempt at a call: its outcome, its progress, or that it is to be tried again.
-- Command  calls.Report
-- Events   action.completed, action.failed, action.denied or action.progress

return each(function(call)
  -- XACK checks no owner, so a worker back from a pause could otherwise end its successor's call.
  if not holds_lease(call.worker) then return LOST end
  local record = load_call(call.call)
  if not call.progress then dequeue("mailbox:" .. call.action, call.entry) end
  if not record and call.dead then bury_call(call, {}, call.outcome) end
  if not record or record.entry ~= call.entry then return LOST end

  if call.progress then
    publish(call_event("progress", call, "data", call.progress))
  elseif call.retry_in then
    queue_call(call, record, call.retry_in)
  else
    if call.dead then bury_call(call, record, call.outcome) end
    conclude(call, record, call.outcome, call.retention)
  end
  return OK
end)

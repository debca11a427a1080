--@include leases
--@include calls
--@include offers
-- Record what became of an attempt at a call: its outcome, its progress, or that it is to be tried again.
-- Command  calls.Report; a successful outcome comes as `value`
-- Events   action.completed, action.failed, action.denied or action.progress

preload_calls()

return each(function(call)
  -- XACK checks no owner, so a worker back from a pause could otherwise end its successor's call.
  if not holds_lease(call.worker) then return LOST end
  local record = load_call(call.call)
  local is_current = record and record.entry == call.entry
  if not call.progress then (is_current and dequeue or dequeue_stale)(mailbox_of(call.action), call.entry, call.call) end
  if not record and call.dead then dead_letter_call(call, {}, call.outcome) end
  if not is_current then return LOST end

  if call.progress then
    publish_progress(call, locate(mailbox_of(call.action), call.entry))
  elseif call.retry_in then
    queue_call(call, record, call.retry_in)
  else
    conclude(call, record, call.outcome or call, call.retention)
    if call.offer then offer(mailbox_of(call.action), call.worker, call.offer) end
  end
  return OK
end, {"call", "entry", "input", "value"})

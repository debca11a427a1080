--@include calls
--@include inbox
-- Ending a call from outside, wherever it is.

local function take_back(id, record)
  if record.held then
    unschedule(due_timer(id, record))
    return record.held
  end
  if record.actor then
    local head, inbox = head_of(record.actor), key("inbox:" .. record.actor)
    local call = entry_at(inbox, record.entry)
    redis.call("XDEL", inbox, record.entry)
    count_mail(head, -1)
    if head.owner then signal(head.owner, "cancel", id, head.name) end
    return call
  end
  local mailbox = "mailbox:" .. record.action
  local worker = holder(mailbox, record.entry)
  if worker then signal(worker, "cancel", id) end
  dequeue(mailbox, record.entry)
  return entry_fields(mailbox, record.entry)
end

local function cancel(command)
  local record = load_call(command.call)
  if not record then return {"not_found", "there is no invocation " .. command.call .. ", or it has expired"} end
  if not is_open(record) then return {"ok", record.code == "cancelled" and 1 or 0} end
  local call = take_back(command.call, record) or {caller = "", input = "null", tenant = record.tenant}
  call.call, call.action = command.call, record.action
  conclude(call, record, {code = "cancelled", error = "the call was cancelled"})
  return {"ok", 1}
end

local function has_started(record)
  if record.held then return true end
  if not record.actor then
    local mailbox = mailbox_of(record.action)
    local call = entry_fields(mailbox, record.entry)
    return not call or call.attempt or call.crashes or (holder(mailbox, record.entry) or ASIDE) ~= ASIDE
  end
  -- An actor takes its calls in order, and each leaves the inbox as it ends.
  local first = redis.call("XRANGE", key("inbox:", record.actor), "-", "+", "COUNT", 1)[1]
  return head_of(record.actor).owner and first and first[1] == record.entry
end

-- The agent that made the call no longer waits for it, so a failure is a dead letter. Gives the call, if it is open.
local function mark_abandoned(command)
  local id = surviving(command.earlier) or command.call
  local record = load_call(id)
  if not is_open(record) then return end
  record.abandoned = true
  save_call(id, record)
  return id, record
end

local function abandon(command)
  mark_abandoned(command)
  return OK
end

local function cancel_unstarted(command)
  local id, record = mark_abandoned(command)
  if id and not has_started(record) then cancel({call = id}) end
  return OK
end

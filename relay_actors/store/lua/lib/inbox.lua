--@include lifecycle
--@include pages
-- Giving an agent something to do.

local function post(head, fields, quietly)
  local position = redis.call("XADD", key("inbox:" .. head.name), "*", unpack(fields))
  set(head, "inbox", position)
  if head.owner then signal(head.owner, "mail", head.name) end
  if not quietly then wake_agent(head) end
  return position
end

local function inbox_full(head)
  if tonumber(head.mail or 0) >= context.max_inbox then
    return {"limit_exceeded", "the inbox of '" .. head.name .. "' is full: max_inbox is " .. context.max_inbox}
  end
end

local function count_mail(head, change) set(head, "mail", math.max(0, tonumber(head.mail or 0) + change)) end

-- Gives the position that the reader has now seen, what came after `seen`, and 1 if there is more.
local function read_inbox(head, seen)
  if not head.inbox or head.inbox == seen then return {seen, NONE, 0} end
  local entries, more = read_page(key("inbox:", head.name), "(" .. seen, "+")
  return {more and entries[#entries][1] or head.inbox, entries, more and 1 or 0}
end

local OUTCOME_FIELDS = {"value", "code", "error", "error_type", "traceback", "issues", "action"}

local function post_outcome(head, op, outcome, quietly)
  post(head, copy_fields({"type", "outcome", "generation", head.generation, "op", op}, outcome, OUTCOME_FIELDS), quietly)
end

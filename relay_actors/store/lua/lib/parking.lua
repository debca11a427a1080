--@include log
--@include inbox
-- Where a commit leaves its agent.

local function become_idle(head)
  if head.idle then return end
  set(head, "idle", now())
  if not head.actor then append(head, copy_fields({"type", "agent.idle"}, head, {"waiting_on"}), true) end
  reach(head, "idle")
end

-- Gives the state that the agent is now in. Parking is refused if the inbox has more than its worker has seen.
local function settle(head, commit)
  local state = commit.state
  set(head, "waiting_on", commit.waiting_on)
  if state == "parked" and (head.inbox or "0-0") ~= commit.seen then state = "queued" end

  if state == "queued" and commit.disown then
    set(head, "resumed", commit.handover and "handover")
    make_ready(head)
    return state
  end
  set(head, "state", state)
  if state == "parked" and commit.idle then become_idle(head) else set(head, "idle", nil) end
  if commit.disown then disown(head) end
  return state
end

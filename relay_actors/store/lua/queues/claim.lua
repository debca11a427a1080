--@include leases
--@include fairness
-- Choose a worker's next jobs: up to `count` entries of a queue, or only of its `front`. Those that were returned come
-- first. With a count of 0, only pass the wake-up on.
-- Command  workers.Claim
-- Reply    entries, as JSON, which Redis sends in half the time of nested tables;
--          whether there may be more; the claim's `turn`; whether new agents may be waiting for a rate

local function take_any(claim, entries)
  local queue, has = claim.queue, claim.has
  if claim.section == "" and has[RETURNED] and take_lane(claim, RETURNED, claim.count, entries) then return true end
  if not (has[MARKED] or claim.most) then return claim.section == "" and take_plain(claim, claim.count, entries) end
  local more = take_in_turn(claim, entries)
  if has[MARKED] and not more and redis.call("EXISTS", key("turns:", queue)) == 0 then note_empty(claim, MARKED) end
  return more
end

return each(function(claim)
  if not holds_lease(claim.worker) then return LOST end
  local queue, entries, more = claim.queue, {}, true
  local waited_on = claim.front and NESTED .. queue or queue
  claim.section, claim.turn = claim.section or "", claim.turn or 0
  if claim.count > 0 then read_flags(claim) end
  if claim.tenant then
    more = take_held(claim, entries)
    -- What this worker leaves is any worker's again.
    if not more then note_grown(queue, MARKED, true) end
  elseif claim.count > 0 then
    more = take_any(claim, entries)
    if not more then mark_idle(waited_on, claim.worker) end
  end
  if claim.emptied then redis.call("SREM", key("backlog"), unpack(claim.emptied)) end
  if more and not claim.tenant then wake(waited_on) end
  local has_new = claim.has and claim.has[MARKED] and redis.call("ZCOUNT", key("turns:", queue), band_range(6, 11)) > 0
  return {"ok", entries[1] and cjson.encode(entries) or "[]", more and 1 or 0, claim.turn, has_new and 1 or 0}
end)

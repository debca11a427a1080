--@include signals
--@include leases
--@include queues
-- Handing work to a worker that is waiting for it, which saves that worker its claim.
--
-- A worker whose only job ends leaves an offer, in `idle`, to take the next entry of that queue. The offer is short,
-- since an entry that goes to a worker which has stalled meanwhile waits for that worker's lease to run out.

local OFFER_MS = 250

-- `number` comes back with the entry: see `take_handed` in runtime/dispatch/queue_reader.py.
local function offer(queue, worker, number)
  redis.call("HSET", key("idle"), OFFER .. queue, worker .. "\t" .. number .. "\t" .. whole(now() + OFFER_MS))
end

-- For the end of a script that brings new work. A batch of any size is worth its claim.
local function hand_off()
  local stream, queue = next(grown)
  if #ARGV > 4 or #ARGV[#ARGV] > PUSHED_BYTES / 2 or next(grown, stream) or stream == MARKED .. queue then return end
  local worker, number, ends = string.match(redis.call("HGET", key("idle"), OFFER .. queue) or "", "(.*)\t(.*)\t(.*)")
  if not worker then return end
  redis.call("HDEL", key("idle"), OFFER .. queue)
  if now() > tonumber(ends) or not holds_lease(worker) or not may_be_listening(worker) then return end

  local entries = {}
  take_lane({queue = queue, worker = worker, has = {}}, string.sub(stream, 1, -#queue - 1), 1, entries)
  if not entries[1] then return end
  signal(worker, "handed", context.shard .. "\t" .. queue .. "\t" .. number, cjson.encode(entries))
  -- If an older entry was ahead of it, the new one is still to be claimed.
  if entries[1][1] == latest_entry then grown[stream], woken[queue], woken[NESTED .. queue] = nil, nil, nil end
end

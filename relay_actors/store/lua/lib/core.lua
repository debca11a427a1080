-- What every script stands on.
--
-- KEYS     every key that the batch may touch, in any order
-- ARGV[1]  JSON: what the script reads as `context.NAME`: key and channel prefixes, and the caller's settings
-- ARGV[2+] the batch: each command as JSON. Payloads are strings, and are never parsed.
-- Result   one reply for each command: {"ok", ...}, 1 for {"ok"}, or {error code, message}; or 1 if all are 1.
--          A batch may stop early, and its sender then sends the rest again: see `each`.
--
-- Most of a script's time goes to making tables and strings, and to growing tables. Busy paths avoid all three.
-- scripts.py defines PAGE, BUDGET, SUSPECT, FORMAT and FULL. linker.py has the rules that these files keep.

local context = cjson.decode(ARGV[1])

local NONE = {}

local declared = {}
for i = 1, #KEYS do declared[KEYS[i]] = i end

-- An undeclared key works on one server and fails on a Cluster in mid-migration; this makes it fail everywhere.
local prefix = context.prefix
local function key(name, rest)
  local full = prefix .. name .. (rest or "")
  if not declared[full] then error("undeclared key " .. full) end
  return full
end

local clock, microseconds = nil, nil
local function now()
  if not clock then
    local time = redis.call("TIME")
    microseconds = tonumber(time[2]) % 1000
    clock = tonumber(time[1]) * 1000 + math.floor(tonumber(time[2]) / 1000)
  end
  return clock
end

-- tostring() turns to exponents past 14 digits.
local function whole(number) return string.format("%.0f", number) end

local function to_table(flat)
  local fields = {}
  for i = 1, #flat, 2 do fields[flat[i]] = flat[i + 1] end
  return fields
end

local function field_in(flat, name)
  for i = 1, #flat, 2 do
    if flat[i] == name then return flat[i + 1] end
  end
end

-- Adds to a flat list of fields those of `names` that `source` has.
local function copy_fields(flat, source, names)
  local length = #flat
  for i = 1, #names do
    local value = source[names[i]]
    if value then
      flat[length + 1], flat[length + 2] = names[i], value
      length = length + 2
    end
  end
  return flat
end

-- Small sets are stored as lines of text. Names hold no control characters, so lines and tabs are safe.
local function lines(text)
  if not text then return NONE end
  local found = {}
  for line in string.gmatch(text, "[^\n]+") do found[#found + 1] = line end
  return found
end

local function with_line(text, line)
  if not text then return line end
  if string.find("\n" .. text .. "\n", "\n" .. line .. "\n", 1, true) then return text end
  return text .. "\n" .. line
end

local function without_line(text, line)
  local kept = {}
  for _, other in ipairs(lines(text)) do
    if other ~= line then kept[#kept + 1] = other end
  end
  if #kept > 0 then return table.concat(kept, "\n") end
end

local function store_field(hash, field, value)
  if value then redis.call("HSET", hash, field, value) else redis.call("HDEL", hash, field) end
end

local function time_of(position) return tonumber(string.match(position, "%d+")) end

-- Whether stream id `a` comes before `b`.
local function before(a, b)
  local a_ms, a_sequence = string.match(a, "(%d+)-(%d+)")
  local b_ms, b_sequence = string.match(b, "(%d+)-(%d+)")
  if a_ms ~= b_ms then return tonumber(a_ms) < tonumber(b_ms) end
  return tonumber(a_sequence) < tonumber(b_sequence)
end

local function entry_at(stream, position)
  local entry = redis.call("XRANGE", stream, position, position)[1]
  return entry and to_table(entry[2])
end

-- A digest is two fingerprints of one input, as JSON and as its type; a match of either is the same input.
local function same_input(a, b)
  return not a or not b or string.sub(a, 1, 16) == string.sub(b, 1, 16) or string.sub(a, 17) == string.sub(b, 17)
end

-- Work that is done once, at the end of the batch, unless it is for a table that has `gathered` nothing. The last to be
-- added runs first, so it can still use earlier modules.
local epilogue = {}
local function finally(work, gathered) epilogue[#epilogue + 1], epilogue[#epilogue + 2] = work, gathered or false end

-- A new table for such work. A script that never adds to it has neither.
local function deferred(work)
  local gathered = {}
  finally(work, gathered)
  return gathered
end

-- Redis is slow to turn a table into a reply, so the commonest one is a number, which the caller turns back.
local OK = {"ok"}

-- What a command gets, before it writes anything, if it brings new work to a server that is FULL.
local NO_ROOM = {"limit_exceeded", "Redis is at its maxmemory and takes no new work; what it has accepted will finish"}

-- The bytes that this batch has read for its replies, or has copied.
local replied = 0

-- Gives a key that the command needs and that its sender could not know of. See lib/lifecycle.lua.
local missing_key = nil

-- The tenant that the present command is confined to. Another's agents and calls read as if they were not there.
local confined_to = nil

local function attempt(transition, command)
  local ran, reply = pcall(transition, command)
  if ran then return reply end
  return {"error", type(reply) == "table" and tostring(reply.err) or tostring(reply)}
end

-- Runs the batch. One bad command fails alone. It stops once the replies have used up the BUDGET, or at a command
-- that has a missing key, which the last reply then names.
--
-- Commands that come in long runs send their `own` fields as plain arguments after their JSON, which is empty where
-- it would repeat. Those with the same JSON share one table, so their transition must neither change nor keep it.
local function each(transition, own)
  local replies, command, news, shared = {}, nil, false, own and {}
  own = own or NONE
  for at = 2, #ARGV, 1 + #own do
    local text = ARGV[at]
    if text ~= "" then
      command = shared and shared[text] or cjson.decode(text)
      if shared then shared[text] = command end
    end
    for i = 1, #own do command[own[i]] = ARGV[at + i] end
    confined_to = command.confined_to
    local missing = missing_key and missing_key(command)
    if missing or replied >= BUDGET then
      replies[#replies + 1], news = missing and {"declare", missing}, true
      break
    end
    local reply = attempt(transition, command)
    if reply ~= OK then
      news = true
      for i = 2, #reply do
        if type(reply[i]) == "string" then replied = replied + #reply[i] end
      end
    end
    replies[#replies + 1] = reply == OK and 1 or reply
  end
  for i = #epilogue, 2, -2 do
    if not epilogue[i] or next(epilogue[i]) then epilogue[i - 1](epilogue[i]) end
  end
  return news and replies or 1
end

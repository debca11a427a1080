-- String keys that a batch writes go in one command, at its end. Of two writes to a key, the later counts.

local written = deferred(function(written) redis.call("MSET", unpack(written)) end)

local function write_later(full_key, text)
  local length = #written
  written[length + 1] = full_key
  written[length + 2] = text
end

local function cancel_write(full_key)
  for i = #written - 1, 1, -2 do
    if written[i] == full_key then
      table.remove(written, i)
      table.remove(written, i)
    end
  end
end

-- An account's fields, for Prometheus. It takes any fall of a counter for a restart from zero, so
-- a series that a refund has lowered shows what it last showed, until it has caught up.
local account = KEYS[1]
local fields = redis.call('HGETALL', account)
local values = {}
for at = 1, #fields, 2 do values[fields[at]] = fields[at + 1] end

for at = 1, #fields, 2 do
  local name = fields[at]
  if string.sub(name, 1, 8) == 'queries ' then
    local shown = values['shown ' .. name] or '0'
    if tonumber(values[name]) > tonumber(shown) then
      redis.call('HSET', account, 'shown ' .. name, values[name])
    else
      fields[at + 1] = shown
    end
  end
end
return fields

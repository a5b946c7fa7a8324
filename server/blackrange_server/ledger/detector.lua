-- Compares a request's fingerprints with those remembered, and remembers them. The verdict, a 0 or
-- a 1 for each image, goes into the receipt, so a repeat gets it again and is not remembered twice.
--
-- `prints` is a ring of the latest fingerprints, by slot. `owners` maps each hash in them to the
-- latest slot that holds it. Those slots are the candidates, and each is then compared in full.
local account, receipt, prints, owners = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local verdict_field, series = 'verdict ' .. prints, ARGV[1]
local match, memory = tonumber(ARGV[2]), tonumber(ARGV[3])
local idle_seconds, receipt_seconds = ARGV[4], ARGV[5]
local first_image = 6

local known = redis.call('HMGET', receipt, verdict_field, 'flagged', 'fingerprint')
if known[1] then return known[1] end

local function words(text)
  local list = {}
  for word in string.gmatch(text, '%x+') do list[#list + 1] = word end
  return list
end

local function is_near_duplicate(hashes)
  local needed = math.min(match, #hashes)
  local votes, candidates = {}, {}
  for _, slot in ipairs(redis.call('HMGET', owners, unpack(hashes))) do
    if slot then
      if not votes[slot] then candidates[#candidates + 1] = slot end
      votes[slot] = (votes[slot] or 0) + 1
      if votes[slot] >= needed then return true end
    end
  end
  if #candidates < 2 then return false end
  local held = {}
  for _, hash in ipairs(hashes) do held[hash] = true end
  for _, other in ipairs(redis.call('HMGET', prints, unpack(candidates))) do
    local shared = 0
    for hash in string.gmatch(other or '', '%x+') do
      if held[hash] then shared = shared + 1 end
    end
    if shared >= needed then return true end
  end
  return false
end

local function forget(slot)
  local hashes, stale = words(redis.call('HGET', prints, slot) or ''), {}
  if #hashes == 0 then return end
  for at, owner in ipairs(redis.call('HMGET', owners, unpack(hashes))) do
    if owner == slot then stale[#stale + 1] = hashes[at] end
  end
  if #stale > 0 then redis.call('HDEL', owners, unpack(stale)) end
end

local function remember(slot, text, hashes)
  local entries = {}
  for at, hash in ipairs(hashes) do entries[2 * at - 1], entries[2 * at] = hash, slot end
  redis.call('HSET', owners, unpack(entries))
  redis.call('HSET', prints, slot, text)
end

local images = #ARGV - first_image + 1
local seen = redis.call('HINCRBY', prints, 'seen', images) - images
local verdict, flagged, newly_flagged = {}, {}, 0
for image = 1, images do
  local text = ARGV[first_image + image - 1]
  local hashes = words(text)
  verdict[image] = is_near_duplicate(hashes) and '1' or '0'
  -- An image that two detectors flag is one suspected query.
  flagged[image] = known[2] and string.sub(known[2], image, image) or '0'
  if verdict[image] == '1' and flagged[image] == '0' then
    flagged[image], newly_flagged = '1', newly_flagged + 1
  end
  local slot = string.format('%d', seen % memory)
  if seen >= memory then forget(slot) end
  remember(slot, text, hashes)
  seen = seen + 1
end

if newly_flagged > 0 then redis.call('HINCRBY', account, series, newly_flagged) end
redis.call('HSET', receipt, verdict_field, table.concat(verdict), 'flagged', table.concat(flagged))
if not known[3] then redis.call('EXPIRE', receipt, receipt_seconds) end -- it had expired
redis.call('EXPIRE', prints, idle_seconds)
redis.call('EXPIRE', owners, idle_seconds)
return table.concat(verdict)

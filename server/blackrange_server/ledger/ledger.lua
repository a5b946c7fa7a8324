-- Charges or refunds one attempt at a request, atomically. Running it twice changes nothing more.
--
-- The account is a hash of `total`, a count per series, and the token bucket (`tokens`, `at`).
-- The receipt is a hash of the request's `fingerprint` and a field for each live attempt at it.
local account, receipt = KEYS[1], KEYS[2]
local action, attempt, fingerprint, series = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local images, receipt_seconds = tonumber(ARGV[5]), ARGV[6]
local quota, rate, burst = tonumber(ARGV[7]), tonumber(ARGV[8]), tonumber(ARGV[9])
local most_attempts = tonumber(ARGV[10])

local function decimal(number) return string.format('%.6f', number) end

local function count(change)
  redis.call('HINCRBY', account, 'total', change)
  redis.call('HINCRBY', account, series, change)
end

if action == 'refund' then
  -- While another attempt stands, its answer may have gone out, so the charge stands too.
  if redis.call('HDEL', receipt, attempt) == 1 and redis.call('HLEN', receipt) == 1 then
    redis.call('DEL', receipt)
    count(-images)
    if rate then redis.call('HINCRBYFLOAT', account, 'tokens', images) end
  end
  return {'done'}
end

local charged = redis.call('HGET', receipt, 'fingerprint')
if charged then
  if charged ~= fingerprint then return {'conflict'} end
  -- Repeats are free, so there may only be as many as a retrying client needs.
  local is_new = redis.call('HEXISTS', receipt, attempt) == 0
  if is_new and redis.call('HLEN', receipt) > most_attempts then return {'worn'} end
  redis.call('HSET', receipt, attempt, 1)
  return {'done'}
end

if quota then
  local left = quota - tonumber(redis.call('HGET', account, 'total') or 0)
  if images > left then return {'quota', decimal(math.max(left, 0))} end
end

if rate then
  local clock = redis.call('TIME')
  local now = clock[1] + clock[2] / 1e6
  local bucket = redis.call('HMGET', account, 'tokens', 'at')
  local elapsed = math.max(now - tonumber(bucket[2] or now), 0)
  local tokens = math.min(tonumber(bucket[1] or burst) + elapsed * rate, burst)
  if tokens < images then return {'rate', decimal((images - tokens) / rate)} end
  redis.call('HSET', account, 'tokens', decimal(tokens - images), 'at', decimal(now))
end

count(images)
redis.call('HSET', receipt, 'fingerprint', fingerprint, attempt, 1)
redis.call('EXPIRE', receipt, receipt_seconds)
return {'done'}

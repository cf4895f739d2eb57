-- Frees a lock from lost attempts. What a live run holds stays held.
-- args: name
-- reply: freed (how many)

local tokens = redis.call('HKEYS', key.lock(args.name, 'ghosts'))
for _, token in ipairs(tokens) do locks.lay_one(args.name, token) end
state.later(placement.retry_unplaced)
reply.freed = #tokens

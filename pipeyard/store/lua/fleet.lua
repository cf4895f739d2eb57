-- What all of a fleet's processes must agree on.
-- args: offered? (fields to set where there are none), forced? (fields to replace)
-- reply: fleet (every field)

for field, value in pairs(args.offered or {}) do redis.call('HSETNX', key.fleet, field, value) end
for field, value in pairs(args.forced or {}) do redis.call('HSET', key.fleet, field, value) end
reply.fleet = {}
for field, value in pairs_of_hash(key.fleet) do reply.fleet[field] = value end

-- Forgets a run that the record holds whole. Its results expire soon after.
-- args: run, result_seconds

local root = state.get(args.run, ROOT)
if not root or not FINAL[root.status] then return end
for _, id in ipairs(redis.call('HKEYS', key.run(args.run, 'state'))) do
  redis.call('EXPIRE', key.result(args.run, id), args.result_seconds)
end
for _, part in ipairs(RUN_PARTS) do
  if part ~= 'events' then redis.call('DEL', key.run(args.run, part)) end
end
-- A follower that is part-way through the stream finishes it without turning to the record.
redis.call('EXPIRE', key.run(args.run, 'events'), args.result_seconds)
redis.call('SREM', key.runs, args.run)

-- Asks a worker whether it still has a workspace. It answers with its next heartbeats.
-- args: worker, workspace, first (forget an earlier answer)
-- reply: answer, once it is known

local worker, probes = workers.get(args.worker), key.probes(args.worker)
if not (worker and workers.takes_jobs(worker)) then
  reply.answer = false
  return
end
local answer = not args.first and redis.call('HGET', probes, args.workspace)
if not answer then
  redis.call('HSET', probes, args.workspace, '?')
  redis.call('EXPIRE', probes, 60)
elseif answer ~= '?' then
  reply.answer = answer == 'yes'
end

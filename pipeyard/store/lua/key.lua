-- The key that seals a run's travelling workspaces. It is never in the record, and dies with the run.
-- args: run, offered
-- reply: key

if state.get(args.run, ROOT) then redis.call('SET', key.run(args.run, 'key'), args.offered, 'NX') end
reply.key = redis.call('GET', key.run(args.run, 'key')) or args.offered

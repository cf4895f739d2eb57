-- Lets one process at most do a chore within a period.
-- args: chore, seconds
-- reply: granted

reply.granted = redis.call('SET', key.turn(args.chore), '', 'NX', 'EX', args.seconds) and true or nil

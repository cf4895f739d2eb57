-- The workers and the locks, for people and for the search for deadlocks.
-- reply: workers?, locks? {name, holders?, waiters?, ghosts?}

for _, worker in ipairs(workers.all()) do
  worker.live = workers.is_live(worker)
  append(reply, 'workers', worker)
end

for _, name in ipairs(redis.call('SMEMBERS', key.locks)) do
  local lock = {name = name}
  for _, item in ipairs(locks.holders(name)) do append(lock, 'holders', {run = item.run, id = item.id}) end
  for _, item in ipairs(locks.waiters(name)) do append(lock, 'waiters', {run = item.run, id = item.id}) end
  for _, owner in ipairs(redis.call('HVALS', key.lock(name, 'ghosts'))) do
    local run, id = split(owner)
    append(lock, 'ghosts', {run = run, id = id})
  end
  append(reply, 'locks', lock)
end

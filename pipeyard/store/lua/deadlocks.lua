-- Fails one wait of a set of runs that each hold what another waits for.
--
-- Locks that are asked for together cannot deadlock. A job's can, with those that whole runs hold.

local function is_stalled(run) return (state.get(run, ROOT).moving or 0) == 0 end

local names, stalled_holders = redis.call('SMEMBERS', key.locks), {}
for _, name in ipairs(names) do
  for _, owner in ipairs(redis.call('HKEYS', key.lock(name, 'holders'))) do
    if is_stalled(split(owner)) then stalled_holders[split(owner)] = true end
  end
end
if not next(stalled_holders) then return end

-- run -> its waiting items, each with its obstacles. An obstacle lists who could each remove it.
local waits = {}

local function add_wait(item, obstacles)
  if is_stalled(item.run) then append(waits, item.run, {item = item, obstacles = obstacles}) end
end

local function add_holders(runs, name)
  for _, holder in ipairs(locks.holders(name)) do runs[#runs + 1] = holder.run end
  if redis.call('EXISTS', key.lock(name, 'ghosts')) == 1 then runs[#runs + 1] = 'time' end
end

local obstacles_of = {}
for _, name in ipairs(names) do
  local in_front = {}
  add_holders(in_front, name)
  for _, waiter in ipairs(locks.waiters(name)) do
    if not obstacles_of[waiter] then
      obstacles_of[waiter] = {}
      add_wait(waiter, obstacles_of[waiter])
    end
    for _, lock in ipairs(waiter.locks) do
      if lock.name == name and locks.has_room(waiter, lock) then
        -- It waits for another lock, and keeps its place here from those behind it.
        in_front[#in_front + 1] = waiter.run
      elseif lock.name == name then
        table.insert(obstacles_of[waiter], {name = 'lock ' .. name, runs = in_front})
      end
    end
  end
end

for _, owner in ipairs(redis.call('ZRANGE', key.unplaced, 0, -1)) do
  local job, obstacles = state.get(split(owner)), {}
  local root = state.root(job)
  for _, queue in ipairs(job.unplaced.busy and placement.exclusive_queues_wanted(root) or {}) do
    local runs = {}
    for _, name in ipairs(placement.candidates(root, queue)) do
      if locks.taken(workers.lock_name(name), job.run) == 0 then runs[#runs + 1] = 'time' end
      add_holders(runs, workers.lock_name(name))
    end
    obstacles[#obstacles + 1] = {name = 'a worker of queue ' .. queue, runs = runs}
  end
  if job.unplaced.behind then obstacles = {{name = 'its turn', runs = {job.unplaced.behind}}} end
  add_wait(job, obstacles)
end

-- The obstacle that only runs which are themselves stuck could remove.
local function lasting_obstacle(wait)
  for _, obstacle in ipairs(wait.obstacles) do
    local lasting = #obstacle.runs > 0
    for _, run in ipairs(obstacle.runs) do lasting = lasting and waits[run] ~= nil end
    if lasting then return obstacle end
  end
end

-- Drops runs that can still move, and those that are stuck but keep nobody else stuck.
local function narrow()
  local blocking, narrowed = {}, false
  for run, waiting in pairs(waits) do
    for _, wait in ipairs(waiting) do
      local obstacle = lasting_obstacle(wait)
      if not obstacle then
        waits[run] = nil
        return true
      end
      for _, other in ipairs(obstacle.runs) do blocking[other] = true end
    end
  end
  for run in pairs(waits) do
    if not blocking[run] then waits[run], narrowed = nil, true end
  end
  return narrowed
end

while narrow() do end

-- A job that has yet to start can step aside, and then nobody need fail.
local function steps_aside(wait)
  local job = wait.item
  if not job.unplaced then return false end
  if job.unplaced.behind then
    state.root(job).overtakes = true
    state.save(state.root(job))
    placement.enqueue(job)
    return true
  end
  for _, lock in ipairs(job.locks or {}) do
    for _, waiter in ipairs(locks.waiters(lock.name)) do
      if contains(lasting_obstacle(wait).runs, waiter.run) then
        placement.withdraw(job)
        locks.release(job)
        state.later(flow.admit, job)
        return true
      end
    end
  end
end

for _, waiting in pairs(waits) do
  for _, wait in ipairs(waiting) do
    if steps_aside(wait) then return end
  end
end

-- A run's id ends with the time of its creation, and the youngest has done least.
local victim = nil
for run in pairs(waits) do
  local is_younger = not victim or string.sub(run, -12) > string.sub(victim, -12)
  if stalled_holders[run] and is_younger then victim = run end
end
if victim then
  local wait = waits[victim][1]
  local obstacle = lasting_obstacle(wait)
  flow.drop(wait.item, 'failed', {reason = string.format(
    'a deadlock: it waits for %s, and run %s has that and waits for this run',
    obstacle.name, short(obstacle.runs[1])
  )})
end

# A server on one host, tested by a client on another. On one machine that has Docker:
#
#   pipeyard run azure-pipelines.yml
#
# On two hosts of a fleet, where --exclusive keeps the pair for one run at a time:
#
#   server$ SERVER_ADDRESS=192.0.2.1 pipeyard worker --queues server --exclusive
#   client$ pipeyard worker --queues client --exclusive
#   you$    pipeyard submit azure-pipelines.yml --wait

jobs:
  - job: StartServer
    # A demand that names a queue sends the job to that queue.
    pool: {name: Lab, demands: server}
    steps:
      - checkout: self
        clean: true
      # A bash step goes on after an error unless it says `set -e`.
      - bash: |
          set -euo pipefail
          source scripts/server.sh
          host=${SERVER_ADDRESS:-127.0.0.1}
          page=page-$RANDOM
          start_server "$page" --publish "$host::8080"
          address=$(docker port "$SERVER" 8080)
          echo "##vso[task.setvariable variable=address;isOutput=true]$address"
          echo "##vso[task.setvariable variable=page;isOutput=true]$page"
        name: Server
        displayName: Start the server

  # With no dependsOn, this runs beside StartServer.
  - job: BuildClient
    pool: {name: Lab, demands: client}
    steps:
      - checkout: self
        clean: true
      - bash: install scripts/client.sh "$(Build.BinariesDirectory)/client"
        displayName: Build the client

  - job: Test
    dependsOn: [StartServer, BuildClient]
    pool: {name: Lab, demands: client}
    timeoutInMinutes: 5
    variables:
      address: $[ dependencies.StartServer.outputs['Server.address'] ]
      page: $[ dependencies.StartServer.outputs['Server.page'] ]
    steps:
      # The same pool and demands lead back to the workspace that BuildClient left.
      - checkout: none
      - bash: |
          "$(Build.BinariesDirectory)/client" "$(address)" "$(page)"
        displayName: Call the server

  - job: StopServer
    dependsOn: Test
    # Also after a failure or a cancel: nothing else would remove the container.
    condition: always()
    pool: {name: Lab, demands: server}
    steps:
      - checkout: none
      - bash: source scripts/server.sh && stop_server
        displayName: Print the server's log and stop it

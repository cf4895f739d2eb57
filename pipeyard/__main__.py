from pipeyard.cli.main import main

main()

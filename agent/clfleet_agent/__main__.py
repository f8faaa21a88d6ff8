from clfleet_agent.cli import main

main()

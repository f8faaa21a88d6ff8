from clfleet_collector.cli.main import main

main()

from ncfair.cli.main import main

main()

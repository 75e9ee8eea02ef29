from hardship.cli.main import main

main()

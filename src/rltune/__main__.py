from rltune.cli.app import main

main()

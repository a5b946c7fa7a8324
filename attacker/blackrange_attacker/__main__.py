from blackrange_attacker.cli.app import main

main()

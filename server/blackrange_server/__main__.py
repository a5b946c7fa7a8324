from blackrange_server.cli import main

main()

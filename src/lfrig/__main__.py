from lfrig.app.cli import main

main()

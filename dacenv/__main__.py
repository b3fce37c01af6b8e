from dacenv.cli import main

main()

from pgmio.cli import main

main()

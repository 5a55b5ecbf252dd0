from countpipe.cli import main

main()

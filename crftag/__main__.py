from crftag.cli import main

main()

from graphdyn.cli import main

main()
